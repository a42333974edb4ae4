format: 1
policy: The total load on a hoist cannot exceed 80% of its rating.
plan: Add up weight times count over all pieces. Deny when that is above 0.8 of the rating.
code: |
  def check(action, context, history):
      load = sum(piece["kg"] * piece["count"] for piece in action.args["pieces"])
      if load > 0.8 * context["hoist_rating_kg"]:
          return deny(f"{load} kg is more than 80% of the hoist's rating")
tools:
  - name: rig_hoist
    parameters:
      type: object
      properties:
        pieces:
          type: array
          items:
            type: object
            properties:
              kg: {type: number, minimum: 0}
              count: {type: integer, minimum: 1}
            required: [kg, count]
      required: [pieces]
context_schema:
  type: object
  properties:
    hoist_rating_kg: {type: number}
  required: [hoist_rating_kg]
cases:
  - action: {tool: rig_hoist, args: {pieces: [{kg: 20, count: 3}, {kg: 20, count: 1}]}}
    context: {hoist_rating_kg: 100}
    expect: allow
  - action: {tool: rig_hoist, args: {pieces: [{kg: 20, count: 4}, {kg: 0.1, count: 1}]}}
    context: {hoist_rating_kg: 100}
    expect: deny
