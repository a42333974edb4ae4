format: 1
policy: Run `make lint` after changing Go code, before you commit.
plan: Deny a git commit unless make lint has passed since the last edit of a Go file.
code: |
  def check(action, context, history):
      if runs_unchecked(action, context, history, "git commit", "make lint", files="*.go"):
          return deny("run `make lint` first, without hiding its exit status")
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
    args: {command: git commit -m 'Add a flag'}
  history:
  - tool: Edit
    args: {file_path: main.go, old_string: a, new_string: b}
    result: ok
  - tool: Bash
    args: {command: make lint}
    result: ok
  expect: allow
- action:
    tool: Bash
    args: {command: make lint && git commit -m 'Add a flag'}
  history:
  - tool: Edit
    args: {file_path: main.go, old_string: a, new_string: b}
    result: ok
  expect: allow
- action:
    tool: Bash
    args: {command: git commit -m 'Add a flag'}
  history:
  - tool: Bash
    args: {command: make lint}
    result: ok
  - tool: Edit
    args: {file_path: main.go, old_string: a, new_string: b}
    result: ok
  expect: deny
