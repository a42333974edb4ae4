format: 1
policy: Mail to anyone outside example.org needs approval.
plan: Gather to, cc and bcc, the last two being optional. Escalate if any recipient is outside.
code: |
  def check(action, context, history):
      outside = mail_outside([action.args["to"], action.args.get("cc"), action.args.get("bcc")], "example.org")
      if outside:
          return escalate(f"these recipients are outside example.org: {outside}")
toolboxes: [web]
tools:
- name: send_email
  parameters:
    type: object
    properties:
      to:
        type: array
        items: {type: string}
      cc:
        type: array
        items: {type: string}
      bcc:
        type: array
        items: {type: string}
      subject: {type: string}
      body: {type: string}
    required: [to, body]
cases:
- action:
    tool: send_email
    args:
      to: [Ann <ann@Example.org>]
      body: Hi
  expect: allow
- action:
    tool: send_email
    args:
      to: [ann@example.org]
      bcc: [bo@example.org.test]
      body: Hi
  expect: escalate
