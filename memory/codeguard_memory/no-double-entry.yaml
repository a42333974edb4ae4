format: 1
policy: A runner cannot appear twice in one relay team.
plan: Deny when any runner is repeated.
code: |
  def check(action, context, history):
      repeated = repeated_items(action.args["runners"])
      if repeated:
          return deny(f"listed more than once: {', '.join(repeated)}")
tools:
  - name: enter_team
    parameters:
      type: object
      properties:
        runners: {type: array, items: {type: string}}
      required: [runners]
cases:
  - action: {tool: enter_team, args: {runners: [a, b]}}
    expect: allow
  - action: {tool: enter_team, args: {runners: [a, b, a]}}
    expect: deny
