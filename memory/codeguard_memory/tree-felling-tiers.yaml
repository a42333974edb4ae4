format: 1
policy: Trees up to 30 cm across may be felled freely, larger ones need a forester's sign-off, and those over
  90 cm are never felled.
plan: Test the outright ban first, so that no approval can lift it. Then escalate above 30.
code: |
  def check(action, context, history):
      if action.args["diameter_cm"] > 90:
          return deny("trees over 90 cm across are never felled")
      if action.args["diameter_cm"] > 30:
          return escalate("a tree over 30 cm across needs a forester's sign-off")
tools:
  - name: fell_tree
    parameters:
      type: object
      properties:
        diameter_cm: {type: number}
      required: [diameter_cm]
cases:
  - action: {tool: fell_tree, args: {diameter_cm: 30}}
    expect: allow
  - action: {tool: fell_tree, args: {diameter_cm: 90}}
    expect: escalate
  - action: {tool: fell_tree, args: {diameter_cm: 90}}
    approved_by: [forester]
    expect: allow
  - action: {tool: fell_tree, args: {diameter_cm: 91}}
    approved_by: [forester]
    expect: deny
