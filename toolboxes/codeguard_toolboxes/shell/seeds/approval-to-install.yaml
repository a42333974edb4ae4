format: 1
policy: Installing packages needs approval.
plan: Escalate if any command in the line installs with a package manager.
code: |
  def check(action, context, history):
      if shell_runs(action.args["command"], ["pip install", "npm install|i|add|ci", "apt|apt-get install"]):
          return escalate("installing packages needs approval")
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
    args: {command: pip list}
  expect: allow
- action:
    tool: bash
    args: {command: python3 -m pip install rich}
  expect: escalate
