format: 1
policy: The deposit on a hired instrument must be exactly 12.5% of its value, to the nearest cent.
plan: Work out 12.5% of the value, round it as money, and deny any other deposit.
code: |
  def check(action, context, history):
      due = round_money(context["instrument_value"] * 0.125)
      if action.args["deposit"] != due:
          return deny(f"the deposit must be {due}")
tools:
  - name: hire_instrument
    parameters:
      type: object
      properties:
        deposit: {type: number}
      required: [deposit]
context_schema:
  type: object
  properties:
    instrument_value: {type: number}
  required: [instrument_value]
cases:
  - action: {tool: hire_instrument, args: {deposit: 12.53}}
    context: {instrument_value: 100.2}
    expect: allow
  - action: {tool: hire_instrument, args: {deposit: 12.52}}
    context: {instrument_value: 100.2}
    expect: deny
