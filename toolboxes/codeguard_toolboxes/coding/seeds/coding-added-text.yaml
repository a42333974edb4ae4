format: 1
policy: No console.log in the TypeScript under src.
plan: Deny if the lines that a call adds to such a file hold more calls of console.log than those that it removes.
code: |
  def check(action, context, history):
      for change in text_changes(action, context, "src/**/*.ts"):
          added, removed = [regex_findall(r"\bconsole\.log\(", change[key]) for key in ("added", "removed")]
          if len(added) > len(removed):
              return deny(f"{change['path']} would get a console.log")
toolboxes: [coding]
tools:
- name: Bash
  parameters:
    type: object
    properties:
      command: {type: string}
    required: [command]
- name: Edit
  parameters:
    type: object
    properties:
      file_path: {type: string}
      old_string: {type: string}
      new_string: {type: string}
    required: [file_path, old_string, new_string]
cases:
- action:
    tool: Edit
    args: {file_path: src/app.ts, old_string: a, new_string: logger.info(user)}
  expect: allow
- action:
    tool: Edit
    args: {file_path: scripts/seed.ts, old_string: a, new_string: console.log(user)}
  expect: allow
- action:
    tool: Edit
    args: {file_path: src/app.ts, old_string: a, new_string: console.log(user)}
  expect: deny
