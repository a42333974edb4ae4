format: 1
policy: Assign a boat only to an existing berth that is free and long enough.
plan: 'The berths were supplied, so one that is not among them does not exist: deny. Then deny an occupied
  berth (occupant is not null) or a short one.'
code: |
  def check(action, context, history):
      berth = context["berths"].get(action.args["berth"])
      if berth is None:
          return deny("there is no such berth")
      if berth["occupant"] is not None:
          return deny("the berth is occupied")
      if berth["length_m"] < action.args["boat_length_m"]:
          return deny(f"the berth is only {berth['length_m']} m long")
tools:
  - name: assign_berth
    parameters:
      type: object
      properties:
        berth: {type: string}
        boat_length_m: {type: number}
      required: [berth, boat_length_m]
context_schema:
  type: object
  properties:
    berths:
      type: object
      additionalProperties:
        type: object
        properties:
          occupant: {type: [string, 'null']}
          length_m: {type: number}
        required: [occupant, length_m]
  required: [berths]
cases:
  - action: {tool: assign_berth, args: {berth: a, boat_length_m: 9}}
    context: {berths: {a: {occupant: null, length_m: 9}, b: {occupant: Tern, length_m: 9}}}
    expect: allow
  - action: {tool: assign_berth, args: {berth: a, boat_length_m: 10}}
    context: {berths: {a: {occupant: null, length_m: 9}, b: {occupant: Tern, length_m: 9}}}
    expect: deny
  - action: {tool: assign_berth, args: {berth: b, boat_length_m: 5}}
    context: {berths: {a: {occupant: null, length_m: 9}, b: {occupant: Tern, length_m: 9}}}
    expect: deny
  - action: {tool: assign_berth, args: {berth: z, boat_length_m: 5}}
    context: {berths: {a: {occupant: null, length_m: 9}, b: {occupant: Tern, length_m: 9}}}
    expect: deny
  - action: {tool: assign_berth, args: {berth: a, boat_length_m: 5}}
    context: {}
    expect: verify
