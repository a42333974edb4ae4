format: 1
policy: Files may be saved only in /data/reports.
plan: Deny unless the path is inside /data/reports.
code: |
  def check(action, context, history):
      if not path_inside(action.args["path"], "/data/reports"):
          return deny("the path is outside /data/reports")
toolboxes: [paths]
tools:
- name: save_file
  parameters:
    type: object
    properties:
      path: {type: string}
    required: [path]
cases:
- action:
    tool: save_file
    args: {path: /data/reports/q1/a.pdf}
  expect: allow
- action:
    tool: save_file
    args: {path: /data/reports/../a.pdf}
  expect: deny
- action:
    tool: save_file
    args: {path: /data/reports2/a.pdf}
  expect: deny
