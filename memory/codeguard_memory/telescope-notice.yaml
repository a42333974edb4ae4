format: 1
policy: Telescope time must be requested at least 36 hours in advance.
plan: Deny when the slot starts less than 36 hours after now, which covers the past too.
code: |
  def check(action, context, history):
      if hours_between(context["now"], action.args["starts"]) < 36:
          return deny("the slot starts in less than 36 hours")
tools:
  - name: request_slot
    parameters:
      type: object
      properties:
        starts: {type: string, description: "When the slot starts, in ISO 8601"}
      required: [starts]
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
  required: [now]
cases:
  - action: {tool: request_slot, args: {starts: '2030-05-02T12:00:00Z'}}
    context: {now: '2030-05-01T00:00:00Z'}
    expect: allow
  - action: {tool: request_slot, args: {starts: '2030-05-02T12:00:00+01:00'}}
    context: {now: '2030-05-01T00:00:00Z'}
    expect: deny
  - action: {tool: request_slot, args: {starts: next week}}
    context: {now: '2030-05-01T00:00:00Z'}
    expect: clarify
