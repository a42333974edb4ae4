format: 1
policy: Only plywood, acrylic and felt may be cut.
plan: Deny every material that is not one of the three.
code: |
  def check(action, context, history):
      if action.args["material"] not in ("plywood", "acrylic", "felt"):
          return deny("only plywood, acrylic and felt may be cut")
tools:
  - name: laser_cut
    parameters:
      type: object
      properties:
        material: {type: string, enum: [plywood, acrylic, felt, pvc, foam]}
      required: [material]
cases:
  - action: {tool: laser_cut, args: {material: felt}}
    expect: allow
  - action: {tool: laser_cut, args: {material: pvc}}
    expect: deny
