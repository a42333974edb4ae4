format: 1
policy: 'Never guess the typeface of an engraving: ask the customer.'
plan: Only engraved pieces are covered. Clarify when the optional typeface is absent.
code: |
  def check(action, context, history):
      if action.args.get("engraving") and not action.args.get("typeface"):
          return clarify("ask the customer which typeface to engrave in")
tools:
  - name: make_trophy
    parameters:
      type: object
      properties:
        engraving: {type: string}
        typeface: {type: string}
      required: []
cases:
  - action: {tool: make_trophy, args: {}}
    expect: allow
  - action: {tool: make_trophy, args: {engraving: Winner}}
    expect: clarify
  - action: {tool: make_trophy, args: {engraving: Winner, typeface: Caslon}}
    expect: allow
