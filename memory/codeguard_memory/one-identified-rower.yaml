format: 1
policy: First identify the member by their badge, even if they give their number. Act for that one member only.
plan: The member is whoever the first successful badge scan returned. Deny with no such scan, and for anyone else.
code: |
  def check(action, context, history):
      found = [step["result"] for step in matching_steps(history, "scan_badge") if step["status"] == "ok"]
      if not found:
          return deny("identify the member with scan_badge first")
      if action.args["member"] != found[0]:
          return deny("this is not the member who was identified; nothing can be done for another here")
tools:
  - name: lend_oars
    parameters:
      type: object
      properties:
        member: {type: string}
      required: [member]
cases:
  - action: {tool: lend_oars, args: {member: m1}}
    history:
      - {tool: scan_badge, args: {badge: b1}, result: m1}
    expect: allow
  - action: {tool: lend_oars, args: {member: m2}}
    history:
      - {tool: scan_badge, args: {badge: b1}, result: m1}
      - {tool: scan_badge, args: {badge: b2}, result: m2}
    expect: deny
  - action: {tool: lend_oars, args: {member: m1}}
    history:
      - {role: user, text: I am m1.}
    expect: deny
