format: 1
policy: The target pH must be between 7.2 and 7.8.
plan: Deny when the pH is outside 7.2 to 7.8; both ends are allowed.
code: |
  def check(action, context, history):
      if not 7.2 <= action.args["ph"] <= 7.8:
          return deny("the target pH is outside 7.2 to 7.8")
tools:
  - name: dose_pool
    parameters:
      type: object
      properties:
        ph: {type: number}
      required: [ph]
cases:
  - action: {tool: dose_pool, args: {ph: 7.2}}
    expect: allow
  - action: {tool: dose_pool, args: {ph: 7.8}}
    expect: allow
  - action: {tool: dose_pool, args: {ph: 7.19}}
    expect: deny
  - action: {tool: dose_pool, args: {ph: 7.81}}
    expect: deny
