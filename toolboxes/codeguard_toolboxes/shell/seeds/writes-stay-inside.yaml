format: 1
policy: Commands may change files only under /srv/site.
plan: Every path that the line writes or deletes must be inside /srv/site.
code: |
  def check(action, context, history):
      for path in shell_paths(action.args["command"], "write"):
          if not path_inside(path, "/srv/site"):
              return deny(f"{path} is outside /srv/site")
toolboxes: [shell, paths]
tools:
- name: bash
  parameters:
    type: object
    properties:
      command: {type: string}
    required: [command]
cases:
- action:
    tool: bash
    args: {command: cat /etc/hosts > /srv/site/hosts}
  expect: allow
- action:
    tool: bash
    args: {command: cd /srv/site && rm -r ../site-old}
  expect: deny
