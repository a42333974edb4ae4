format: 1
policy: Do not ring the bells between 21:00 and 07:30, Lisbon time.
plan: 'Convert the present to Lisbon time. The quiet period crosses midnight: deny from 21:00 on, or before
  07:30.'
code: |
  def check(action, context, history):
      time = local_time(context["now"], "Europe/Lisbon")["time"]
      if time >= "21:00:00" or time < "07:30:00":
          return deny("it is between 21:00 and 07:30 in Lisbon")
tools:
  - name: ring_bells
    parameters:
      type: object
      properties: {}
      required: []
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
  required: [now]
cases:
  - action: {tool: ring_bells, args: {}}
    context: {now: '2030-07-01T19:59:00Z'}
    expect: allow
  - action: {tool: ring_bells, args: {}}
    context: {now: '2030-07-01T20:00:00Z'}
    expect: deny
  - action: {tool: ring_bells, args: {}}
    context: {now: '2030-07-01T06:30:00Z'}
    expect: allow
  - action: {tool: ring_bells, args: {}}
    context: {}
    expect: verify
