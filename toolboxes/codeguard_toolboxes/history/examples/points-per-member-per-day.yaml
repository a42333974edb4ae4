format: 1
policy: Give a member at most 1,000 goodwill points a day, across all conversations.
plan: The limit outlasts a run and is kept per member. Add this award to today's total for the member over
  all runs.
code: |
  def check(action, context, history):
      same = {"member": action.args["member"]}
      today = total_across_runs(history, "award_points", "points", same, within="day", now=context["now"])
      if today + action.args["points"] > 1000:
          return deny("this member would get more than 1,000 points today")
tools:
  - name: award_points
    parameters:
      type: object
      properties:
        member: {type: string}
        points: {type: integer}
      required: [member, points]
context_schema:
  type: object
  properties:
    now: {type: string, format: date-time}
  required: [now]
cases:
  - action: {tool: award_points, args: {member: m1, points: 400}}
    context: {now: "2026-03-02T10:00:00Z"}
    history:
      - {tool: award_points, args: {member: m1, points: 900}, time: "2026-03-01T23:00:00Z"}
      - {tool: award_points, args: {member: m1, points: 600}, time: "2026-03-02T01:00:00Z"}
      - {tool: award_points, args: {member: m2, points: 600}, time: "2026-03-02T02:00:00Z"}
    expect: allow
  - action: {tool: award_points, args: {member: m1, points: 401}}
    context: {now: "2026-03-02T10:00:00Z"}
    history: [{tool: award_points, args: {member: m1, points: 600}, time: "2026-03-02T01:00:00Z"}]
    expect: deny
