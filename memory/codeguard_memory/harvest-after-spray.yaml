format: 1
policy: Do not harvest an orchard within 21 days of its last spraying.
plan: A null date means that it was never sprayed. Otherwise deny up to and including day 21.
code: |
  def check(action, context, history):
      sprayed = context["orchard"]["last_sprayed"]
      if sprayed is not None and days_between(sprayed, context["today"]) <= 21:
          return deny(f"the orchard was sprayed on {sprayed}, within the last 21 days")
tools:
  - name: start_harvest
    parameters:
      type: object
      properties: {}
      required: []
context_schema:
  type: object
  properties:
    today: {type: string, format: date}
    orchard:
      type: object
      properties:
        last_sprayed: {type: [string, 'null'], format: date}
      required: [last_sprayed]
  required: [today, orchard]
cases:
  - action: {tool: start_harvest, args: {}}
    context: {today: '2030-09-23', orchard: {last_sprayed: '2030-09-01'}}
    expect: allow
  - action: {tool: start_harvest, args: {}}
    context: {today: '2030-09-23', orchard: {last_sprayed: '2030-09-02'}}
    expect: deny
  - action: {tool: start_harvest, args: {}}
    context: {today: '2030-09-23', orchard: {last_sprayed: null}}
    expect: allow
