format: 1
policy: Page the same engineer at most twice in any hour.
plan: Count the earlier pages to this engineer within the last hour. Deny if there are two already.
code: |
  def check(action, context, history):
      same = {"engineer": action.args["engineer"]}
      if count_calls(history, "page", same, within="1h", now=context["now"]) >= 2:
          return deny("this engineer has been paged twice in the last hour")
tools:
  - name: page
    parameters:
      type: object
      properties:
        engineer: {type: string}
      required: [engineer]
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
  required: [now]
cases:
  - action: {tool: page, args: {engineer: kim}}
    context: {now: "2026-03-01T10:00:00Z"}
    history:
      - {tool: page, args: {engineer: kim}, time: "2026-03-01T08:59:00Z"}
      - {tool: page, args: {engineer: kim}, time: "2026-03-01T09:30:00Z"}
    expect: allow
  - action: {tool: page, args: {engineer: kim}}
    context: {now: "2026-03-01T10:00:00Z"}
    history:
      - {tool: page, args: {engineer: kim}, time: "2026-03-01T09:01:00Z"}
      - {tool: page, args: {engineer: kim}, time: "2026-03-01T09:30:00Z", status: pending}
    expect: deny
