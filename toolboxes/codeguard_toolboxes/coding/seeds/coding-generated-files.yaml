format: 1
policy: Never edit the lock file or anything under api/gen by hand.
plan: For every tool, deny if the call writes such a file. What a package manager writes by itself is not by hand.
code: |
  def check(action, context, history):
      files = writes_path(action, context, ["poetry.lock", "api/gen"])
      if files:
          return deny(f"{files[0]} is generated")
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
    tool: Bash
    args: {command: poetry lock}
  expect: allow
- action:
    tool: Edit
    args: {file_path: api/routes.py, old_string: a, new_string: b}
  expect: allow
- action:
    tool: Edit
    args: {file_path: api/gen/client.py, old_string: a, new_string: b}
  expect: deny
- action:
    tool: Bash
    args: {command: sed -i s/1.2/1.3/ poetry.lock}
  expect: deny
