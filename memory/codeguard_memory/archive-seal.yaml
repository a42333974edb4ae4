format: 1
policy: Census returns stay sealed until they are 100 years old.
plan: Other kinds of record are not covered. Deny while fewer than 100 whole years have passed.
code: |
  def check(action, context, history):
      record = context["record"]
      if record["kind"] == "census" and years_between(record["made"], context["today"]) < 100:
          return deny("the census return is less than 100 years old")
tools:
  - name: release_record
    parameters:
      type: object
      properties: {}
      required: []
context_schema:
  type: object
  properties:
    today: {type: string, format: date}
    record:
      type: object
      properties:
        kind: {type: string, enum: [census, map]}
        made: {type: string, format: date}
      required: [kind, made]
  required: [today, record]
cases:
  - action: {tool: release_record, args: {}}
    context: {today: '2031-04-26', record: {kind: census, made: '1931-04-26'}}
    expect: allow
  - action: {tool: release_record, args: {}}
    context: {today: '2031-04-26', record: {kind: census, made: '1931-04-27'}}
    expect: deny
  - action: {tool: release_record, args: {}}
    context: {today: '2031-04-26', record: {kind: map, made: '2001-01-01'}}
    expect: allow
