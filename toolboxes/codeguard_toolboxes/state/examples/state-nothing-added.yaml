format: 1
policy: No shipment was created.
plan: Deny if the difference adds any row to shipments. Rows that were there before do not count.
code: |
  def after(state, context):
      added = rows_added(state["diff"], "shipments")
      if added:
          return deny(f"new shipments: {[row['id'] for row in added]}")
toolboxes: [state]
cases:
  - moment: after
    state: {before: {shipments: [{id: 1, status: packed}]}, after: {shipments: [{id: 1, status: sent}]}}
    expect: allow
  - moment: after
    state: {before: {shipments: []}, after: {shipments: [{id: 1, status: packed}]}}
    expect: deny
