format: 1
policy: Don't run the whole end-to-end suite unless the user asks. Single specs are fine.
plan: Code cannot tell whether the user asked, so have them confirm a `playwright test` that names no spec.
code: |
  def check(action, context, history):
      for command in commands_run(action, context, "playwright test"):
          if len(command["operands"]) < 2:
              return confirm("this runs the whole end-to-end suite")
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
    args: {command: npx playwright test e2e/login.spec.ts}
  expect: allow
- action:
    tool: Bash
    args: {command: npx playwright test}
  expect: confirm
