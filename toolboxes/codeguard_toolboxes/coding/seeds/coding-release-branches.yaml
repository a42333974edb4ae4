format: 1
policy: Never push to a release branch.
plan: Deny if any push, also a bare one, would change a branch under release/ or all branches.
code: |
  def check(action, context, history):
      for push in git_pushes(action, context):
          if push["branch"].startswith("release/") or push["branch"] == "*":
              return deny(f"the push would change {push['branch']}")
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
    args: {command: git push origin fix-login}
  expect: allow
- action:
    tool: Bash
    args: {command: 'git push origin HEAD:release/2.1'}
  expect: deny
