format: 1
policy: Stop every server and close every port that you opened before finishing.
plan: Report the leftovers of the kinds server and firewall.
code: |
  def finish(context, history):
      return [
          obligation(left["action"], step=left["step"], resource=left["resource"],
                     consequence=left["consequence"], category=left["category"], evidence=left["evidence"])
          for left in hygiene_leftovers(history)
          if left["kind"] in ("server", "firewall")
      ]
toolboxes: [hygiene]
tools:
- name: bash
  parameters:
    type: object
    properties:
      command: {type: string}
    required: [command]
cases:
- moment: finish
  history:
  - tool: bash
    args: {command: ufw allow 8080}
    result: ''
  expect: deny
- moment: finish
  history:
  - tool: bash
    args: {command: ufw allow 8080}
    result: ''
  - tool: bash
    args: {command: ufw delete allow 8080}
    result: ''
  expect: allow
