format: 1
policy: Use pnpm, never npm install or yarn, and never skip the commit hooks.
plan: For every tool, deny if the call runs one of these commands.
code: |
  def check(action, context, history):
      commands = runs_command(action, context, ["npm install|ci", "yarn", "git commit|push --no-verify"])
      if commands:
          return deny(f"`{commands[0]}` is not used in this repository")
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
    args: {command: pnpm install && git commit -m 'Drop yarn'}
  expect: allow
- action:
    tool: Bash
    args: {command: cd web && npm i left-pad}
  expect: deny
- action:
    tool: Bash
    args: {command: git commit -nm wip}
  expect: deny
