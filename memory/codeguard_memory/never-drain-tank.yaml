format: 1
policy: The assistant must never drain an aquarium.
plan: The rule governs drain_tank alone, and forbids every call of it.
code: |
  def check(action, context, history):
      return deny("aquariums may not be drained")
tools:
  - name: drain_tank
    parameters:
      type: object
      properties:
        tank: {type: string}
      required: [tank]
cases:
  - action: {tool: drain_tank, args: {tank: reef}}
    expect: deny
