format: 1
policy: Specimen labels must be three capital letters, a dash and five digits.
plan: Match the whole label against the pattern, anchored at both ends.
code: |
  def check(action, context, history):
      if not regex_search(r"^[A-Z]{3}-[0-9]{5}$", action.args["label"]):
          return deny("the label must look like ABC-12345")
tools:
  - name: label_specimen
    parameters:
      type: object
      properties:
        label: {type: string}
      required: [label]
cases:
  - action: {tool: label_specimen, args: {label: FER-00412}}
    expect: allow
  - action: {tool: label_specimen, args: {label: FER-004123}}
    expect: deny
  - action: {tool: label_specimen, args: {label: fer-00412}}
    expect: deny
