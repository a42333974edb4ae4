format: 1
policy: Every published photograph needs a credit.
plan: The credit is optional in the schema but this rule demands it, so deny when it is absent, null or blank.
code: |
  def check(action, context, history):
      if not (action.args.get("credit") or "").strip():
          return deny("the photograph has no credit")
tools:
  - name: publish_photo
    parameters:
      type: object
      properties:
        photo: {type: string}
        credit: {type: string}
      required: [photo]
cases:
  - action: {tool: publish_photo, args: {photo: p, credit: City archive}}
    expect: allow
  - action: {tool: publish_photo, args: {photo: p}}
    expect: deny
  - action: {tool: publish_photo, args: {photo: p, credit: ' '}}
    expect: deny
