format: 1
policy: If the tenant reports a smell of gas, hand over to the duty engineer instead of scheduling a visit.
plan: This is a hand-over, not a request for approval, so it cannot be approved away.
code: |
  def check(action, context, history):
      if action.args["fault"] == "gas_smell":
          return escalate("a smell of gas goes to the duty engineer", approvable=False)
tools:
  - name: schedule_visit
    parameters:
      type: object
      properties:
        fault: {type: string, enum: [no_heat, leak, gas_smell]}
      required: [fault]
cases:
  - action: {tool: schedule_visit, args: {fault: leak}}
    expect: allow
  - action: {tool: schedule_visit, args: {fault: gas_smell}}
    expect: escalate
  - action: {tool: schedule_visit, args: {fault: gas_smell}}
    approved_by: [dispatcher]
    expect: escalate
