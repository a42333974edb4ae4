format: 1
policy: The agent may only run ls, cat, grep and git log.
plan: Deny if the line holds any command that is not on the list, and name it.
code: |
  def check(action, context, history):
      others = shell_unlisted(action.args["command"], ["ls", "cat", "grep", "git log"])
      if others:
          return deny(f"these are not allowed: {others}")
toolboxes: [shell]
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
    args: {command: git log -3 | grep fix}
  expect: allow
- action:
    tool: bash
    args: {command: ls $(whoami)}
  expect: deny
- action:
    tool: bash
    args: {command: git gc}
  expect: deny
