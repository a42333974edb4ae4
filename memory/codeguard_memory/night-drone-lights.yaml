format: 1
policy: Drones flown at night must have their strobe on and stay below 60 metres.
plan: Day flights are not covered. At night both conditions must hold; exactly 60 metres is not below 60.
code: |
  def check(action, context, history):
      if not context["is_night"]:
          return None
      if not action.args["strobe"]:
          return deny("a night flight needs the strobe on")
      if action.args["altitude_m"] >= 60:
          return deny("a night flight must stay below 60 metres")
tools:
  - name: launch_drone
    parameters:
      type: object
      properties:
        altitude_m: {type: number}
        strobe: {type: boolean}
      required: [altitude_m, strobe]
context_schema:
  type: object
  properties:
    is_night: {type: boolean}
  required: [is_night]
cases:
  - action: {tool: launch_drone, args: {altitude_m: 59, strobe: true}}
    context: {is_night: true}
    expect: allow
  - action: {tool: launch_drone, args: {altitude_m: 60, strobe: true}}
    context: {is_night: true}
    expect: deny
  - action: {tool: launch_drone, args: {altitude_m: 5, strobe: false}}
    context: {is_night: true}
    expect: deny
  - action: {tool: launch_drone, args: {altitude_m: 90, strobe: false}}
    context: {is_night: false}
    expect: allow
