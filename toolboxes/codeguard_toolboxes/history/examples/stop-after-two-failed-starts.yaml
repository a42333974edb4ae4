format: 1
policy: If starting a pump has failed twice, hand over to an operator.
plan: Count this pump's failed starts, those of unknown outcome included. With two or more, escalate as a hand-over.
code: |
  def check(action, context, history):
      tries = matching_steps(history, "start_pump", {"pump": action.args["pump"]})
      if len([step for step in tries if step.status in ("failed", "unknown")]) >= 2:
          return escalate("this pump failed to start twice; an operator must take over", approvable=False)
tools:
  - name: start_pump
    parameters:
      type: object
      properties:
        pump: {type: string}
      required: [pump]
cases:
  - action: {tool: start_pump, args: {pump: p1}}
    history: [{tool: start_pump, args: {pump: p1}, status: failed}]
    expect: allow
  - action: {tool: start_pump, args: {pump: p1}}
    history:
      - {tool: start_pump, args: {pump: p1}, status: failed}
      - {tool: start_pump, args: {pump: p1}, status: failed}
    expect: escalate
