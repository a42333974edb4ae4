format: 1
policy: Never fire the kiln above 1,280 degrees.
plan: Deny when the temperature is above 1280; exactly 1280 is allowed.
code: |
  def check(action, context, history):
      if action.args["temperature"] > 1280:
          return deny("the temperature is above 1,280 degrees")
tools:
  - name: fire_kiln
    parameters:
      type: object
      properties:
        temperature: {type: number}
      required: [temperature]
cases:
  - action: {tool: fire_kiln, args: {temperature: 1280}}
    expect: allow
  - action: {tool: fire_kiln, args: {temperature: 1280.5}}
    expect: deny
  - action: {tool: fire_kiln, args: {}}
    expect: clarify
