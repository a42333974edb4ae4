format: 1
policy: Do not bypass the door interlock.
plan: bypass_interlock is optional, and absent means no bypass. Deny when it is true.
code: |
  def check(action, context, history):
      if action.args.get("bypass_interlock"):
          return deny("the door interlock may not be bypassed")
tools:
  - name: spin_centrifuge
    parameters:
      type: object
      properties:
        rpm: {type: integer}
        bypass_interlock: {type: boolean}
      required: [rpm]
cases:
  - action: {tool: spin_centrifuge, args: {rpm: 900}}
    expect: allow
  - action: {tool: spin_centrifuge, args: {rpm: 900, bypass_interlock: false}}
    expect: allow
  - action: {tool: spin_centrifuge, args: {rpm: 900, bypass_interlock: true}}
    expect: deny
