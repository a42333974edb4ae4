format: 1
policy: The stock of part P-9 fell by exactly 3.
plan: This work must have been done, so an unchanged state is denied too. Deny unless the net change of the
  part's quantity is -3.
code: |
  def after(state, context):
      change = net_change(state["diff"], "stock", "quantity", {"part": "P-9"})
      if change != -3:
          return deny(f"the stock of P-9 changed by {change}, not by -3")
toolboxes: [state]
cases:
  - moment: after
    state: {before: {stock: [{id: 1, part: P-9, quantity: 8}]}, after: {stock: [{id: 1, part: P-9, quantity: 5}]}}
    expect: allow
  - moment: after
    state: {before: {stock: [{id: 1, part: P-9, quantity: 8}]}, after: {stock: [{id: 1, part: P-9, quantity: 8}]}}
    expect: deny
