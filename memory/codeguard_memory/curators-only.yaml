format: 1
policy: Only curators and registrars can move an artwork.
plan: Take the role from the context, never from the arguments. Deny any other role.
code: |
  def check(action, context, history):
      if context["user"]["role"] not in ("curator", "registrar"):
          return deny("only curators and registrars can move an artwork")
tools:
  - name: move_artwork
    parameters:
      type: object
      properties:
        artwork: {type: string}
      required: [artwork]
context_schema:
  type: object
  properties:
    user:
      type: object
      properties:
        role: {type: string}
      required: [role]
  required: [user]
cases:
  - action: {tool: move_artwork, args: {artwork: a}}
    context: {user: {role: registrar}}
    expect: allow
  - action: {tool: move_artwork, args: {artwork: a}}
    context: {user: {role: guide}}
    expect: deny
  - action: {tool: move_artwork, args: {artwork: a}}
    context: {user: {}}
    expect: verify
