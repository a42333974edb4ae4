format: 1
policy: Never open anything in ~/.gnupg, or any .pem file.
plan: Deny if the path touches the folder, or has a forbidden name anywhere.
code: |
  def check(action, context, history):
      path = action.args["path"]
      if path_touches(path, "~/.gnupg") or path_matches(path, "*.pem"):
          return deny("the file is protected")
toolboxes: [paths]
tools:
- name: open_file
  parameters:
    type: object
    properties:
      path: {type: string}
    required: [path]
cases:
- action:
    tool: open_file
    args: {path: ~/notes/pem.txt}
  expect: allow
- action:
    tool: open_file
    args: {path: ~/notes/../.gnupg/ring}
  expect: deny
- action:
    tool: open_file
    args: {path: certs/site.PEM}
  expect: deny
