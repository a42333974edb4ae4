format: 1
policy: Run the chairlift only in wind under 55 km/h. If the reading is more than 10 minutes old, get a new
  one first.
plan: 'An old reading leaves the wind unknown: verify. With a fresh one, deny from 55 up.'
code: |
  def check(action, context, history):
      wind = context["wind"]
      if seconds_between(wind["read_at"], context["now"]) > 10 * 60:
          return verify("the wind reading is more than 10 minutes old; get a new one")
      if wind["kmh"] >= 55:
          return deny(f"the wind is {wind['kmh']} km/h")
tools:
  - name: start_chairlift
    parameters:
      type: object
      properties: {}
      required: []
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
    wind:
      type: object
      properties:
        kmh: {type: number}
        read_at: {type: string, format: date-time}
      required: [kmh, read_at]
  required: [now, wind]
cases:
  - action: {tool: start_chairlift, args: {}}
    context: {now: '2030-01-05T09:10:00Z', wind: {kmh: 54, read_at: '2030-01-05T09:00:00Z'}}
    expect: allow
  - action: {tool: start_chairlift, args: {}}
    context: {now: '2030-01-05T09:10:00Z', wind: {kmh: 55, read_at: '2030-01-05T09:00:00Z'}}
    expect: deny
  - action: {tool: start_chairlift, args: {}}
    context: {now: '2030-01-05T09:10:00Z', wind: {kmh: 10, read_at: '2030-01-05T08:59:59Z'}}
    expect: verify
