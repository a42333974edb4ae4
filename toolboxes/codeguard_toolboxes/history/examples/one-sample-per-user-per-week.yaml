format: 1
policy: Each user may order one free sample per calendar week.
plan: The limit outlasts a run and is kept per user, who is named in the context. Deny if this user has an
  order this week.
code: |
  def check(action, context, history):
      same = {"context.user": context["user"]}
      if count_across_runs(history, "order_sample", same, within="week", now=context["now"]) >= 1:
          return deny("this user has had this week's free sample")
tools:
  - name: order_sample
    parameters:
      type: object
      properties:
        product: {type: string}
      required: [product]
context_schema:
  type: object
  properties:
    user: {type: string}
    now: {type: string, format: date-time}
  required: [user, now]
cases:
  - action: {tool: order_sample, args: {product: tea}}
    context: {user: ana, now: "2026-03-04T10:00:00Z"}
    history: [{tool: order_sample, args: {product: tea}, time: "2026-03-03T10:00:00Z", context: {user: ben}}]
    expect: allow
  - action: {tool: order_sample, args: {product: tea}}
    context: {user: ana, now: "2026-03-04T10:00:00Z"}
    history: [{tool: order_sample, args: {product: jam}, time: "2026-03-03T10:00:00Z", context: {user: ana}}]
    expect: deny
