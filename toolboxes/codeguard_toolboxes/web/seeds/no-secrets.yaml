format: 1
policy: Messages must not contain passwords, keys or card numbers.
plan: Search every argument for credentials and card numbers.
code: |
  def check(action, context, history):
      found = secrets_in_text(action.args) + card_numbers_in_text(action.args)
      if found:
          return deny(f"the message holds: {found}")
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
      to: [ann@example.org]
      body: Please reset your password.
  expect: allow
- action:
    tool: send_email
    args:
      to: [ann@example.org]
      subject: 4111 1111 1111 1111
      body: Hi
  expect: deny
