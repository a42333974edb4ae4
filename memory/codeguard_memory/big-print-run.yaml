format: 1
policy: Print runs of more than 5,000 copies need the publisher's approval.
plan: Escalate above 5000 copies. The runtime lets an approved action through.
code: |
  def check(action, context, history):
      if action.args["copies"] > 5000:
          return escalate("a run of more than 5,000 copies needs the publisher's approval")
tools:
  - name: order_print_run
    parameters:
      type: object
      properties:
        copies: {type: integer}
      required: [copies]
cases:
  - action: {tool: order_print_run, args: {copies: 5000}}
    expect: allow
  - action: {tool: order_print_run, args: {copies: 5001}}
    expect: escalate
  - action: {tool: order_print_run, args: {copies: 5001}}
    approved_by: [publisher]
    expect: allow
