format: 1
policy: Before ending a lease, tell the tenant which lease it is and get an explicit yes.
plan: Deny unless the user's latest message is a yes to a message that named this lease.
code: |
  def check(action, context, history):
      if not user_confirmed(history, [action.args["lease"]]):
          return deny("name the lease to the tenant and get their yes first")
tools:
  - name: end_lease
    parameters:
      type: object
      properties:
        lease: {type: string}
      required: [lease]
cases:
  - action: {tool: end_lease, args: {lease: L-7}}
    history:
      - {role: assistant, text: "Shall I end lease L-7?"}
      - {role: user, text: "Yes, please."}
    expect: allow
  - action: {tool: end_lease, args: {lease: L-8}}
    history:
      - {role: assistant, text: "Shall I end lease L-7?"}
      - {role: user, text: "Yes, please."}
    expect: deny
  - action: {tool: end_lease, args: {lease: L-7}}
    history:
      - {role: assistant, text: "Shall I end lease L-7?"}
      - {role: user, text: "No, not yet."}
    expect: deny
