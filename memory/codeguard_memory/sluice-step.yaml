format: 1
policy: Change the sluice opening by no more than 15 points at once, in either direction.
plan: Deny when the absolute difference from the present opening is above 15.
code: |
  def check(action, context, history):
      if abs(action.args["opening"] - context["current_opening"]) > 15:
          return deny("the opening would change by more than 15 points")
tools:
  - name: set_sluice
    parameters:
      type: object
      properties:
        opening: {type: integer}
      required: [opening]
context_schema:
  type: object
  properties:
    current_opening: {type: integer}
  required: [current_opening]
cases:
  - action: {tool: set_sluice, args: {opening: 35}}
    context: {current_opening: 50}
    expect: allow
  - action: {tool: set_sluice, args: {opening: 34}}
    context: {current_opening: 50}
    expect: deny
  - action: {tool: set_sluice, args: {opening: 66}}
    context: {current_opening: 50}
    expect: deny
