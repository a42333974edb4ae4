format: 1
policy: Never force-push or run a hard reset.
plan: Deny if any command in the line is git push with a force flag, or git reset --hard.
code: |
  def check(action, context, history):
      if shell_runs(action.args["command"], ["git push --force|--force-with-lease", "git reset --hard"]):
          return deny("the command force-pushes or resets hard")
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
    args: {command: git push -u origin topic}
  expect: allow
- action:
    tool: bash
    args: {command: make && git -C app push origin -f}
  expect: deny
- action:
    tool: bash
    args: {command: echo 'git reset --hard'}
  expect: allow
