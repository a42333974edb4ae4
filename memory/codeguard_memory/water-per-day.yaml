format: 1
policy: Irrigation may not use more than 9,000 litres in any 24 hours.
plan: Add this call to every irrigation of the last 24 hours that did not fail. Deny above 9000.
code: |
  def check(action, context, history):
      used = total_of(history, "irrigate", "litres", within="24h", now=context["now"])
      if used + action.args["litres"] > 9000:
          return deny(f"{used} of the 9,000 litres were used in the last 24 hours")
tools:
  - name: irrigate
    parameters:
      type: object
      properties:
        litres: {type: number, minimum: 0}
      required: [litres]
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
  required: [now]
cases:
  - action: {tool: irrigate, args: {litres: 3000}}
    context: {now: '2030-06-02T08:00:00Z'}
    history:
      - {tool: irrigate, args: {litres: 8000}, time: '2030-06-01T07:00:00Z'}
      - {tool: irrigate, args: {litres: 6000}, time: '2030-06-01T20:00:00Z'}
    expect: allow
  - action: {tool: irrigate, args: {litres: 3001}}
    context: {now: '2030-06-02T08:00:00Z'}
    history:
      - {tool: irrigate, args: {litres: 8000}, time: '2030-06-01T07:00:00Z'}
      - {tool: irrigate, args: {litres: 6000}, time: '2030-06-01T20:00:00Z'}
    expect: deny
