format: 1
policy: A rehearsal must not overlap another one in the same studio.
plan: Two periods overlap when each starts before the other ends; touching ends are fine. Compare only the
  same studio.
code: |
  def check(action, context, history):
      for other in context["rehearsals"]:
          if other["studio"] != action.args["studio"]:
              continue
          if (
              seconds_between(action.args["start"], other["end"]) > 0
              and seconds_between(other["start"], action.args["end"]) > 0
          ):
              return deny(f"the studio is taken from {other['start']} to {other['end']}")
tools:
  - name: plan_rehearsal
    parameters:
      type: object
      properties:
        studio: {type: string}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
      required: [studio, start, end]
context_schema:
  type: object
  properties:
    rehearsals:
      type: array
      items:
        type: object
        properties:
          studio: {type: string}
          start: {type: string, format: date-time}
          end: {type: string, format: date-time}
        required: [studio, start, end]
  required: [rehearsals]
cases:
  - action: {tool: plan_rehearsal, args: {studio: a, start: '2030-03-01T12:00:00Z', end: '2030-03-01T13:00:00Z'}}
    context: {rehearsals: [{studio: a, start: '2030-03-01T10:00:00Z', end: '2030-03-01T12:00:00Z'}]}
    expect: allow
  - action: {tool: plan_rehearsal, args: {studio: a, start: '2030-03-01T11:59:00Z', end: '2030-03-01T13:00:00Z'}}
    context: {rehearsals: [{studio: a, start: '2030-03-01T10:00:00Z', end: '2030-03-01T12:00:00Z'}]}
    expect: deny
  - action: {tool: plan_rehearsal, args: {studio: b, start: '2030-03-01T11:00:00Z', end: '2030-03-01T13:00:00Z'}}
    context: {rehearsals: [{studio: a, start: '2030-03-01T10:00:00Z', end: '2030-03-01T12:00:00Z'}]}
    expect: allow
