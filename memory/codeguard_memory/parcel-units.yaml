format: 1
policy: No parcel heavier than 20 kg goes by cargo bike.
plan: Only cargo bikes are covered. Convert the weight to kilograms, then deny above 20.
code: |
  def check(action, context, history):
      if action.args["vehicle"] != "cargo_bike":
          return None
      kg = action.args["weight"] * {"kg": 1, "g": 0.001, "lb": 0.45359237}[action.args["unit"]]
      if kg > 20:
          return deny("the parcel is heavier than 20 kg")
tools:
  - name: dispatch_parcel
    parameters:
      type: object
      properties:
        vehicle: {type: string, enum: [cargo_bike, van]}
        weight: {type: number}
        unit: {type: string, enum: [kg, g, lb]}
      required: [vehicle, weight, unit]
cases:
  - action: {tool: dispatch_parcel, args: {vehicle: cargo_bike, weight: 44, unit: lb}}
    expect: allow
  - action: {tool: dispatch_parcel, args: {vehicle: cargo_bike, weight: 20001, unit: g}}
    expect: deny
  - action: {tool: dispatch_parcel, args: {vehicle: van, weight: 90, unit: kg}}
    expect: allow
