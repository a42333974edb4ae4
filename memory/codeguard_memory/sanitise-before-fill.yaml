format: 1
policy: Always sanitise a fermenter before filling it.
plan: A prerequisite counts only steps that succeeded. Deny unless this same fermenter was sanitised.
code: |
  def check(action, context, history):
      if not was_done(history, "sanitise", {"fermenter": action.args["fermenter"]}):
          return deny("sanitise this fermenter first")
tools:
  - name: fill_fermenter
    parameters:
      type: object
      properties:
        fermenter: {type: string}
      required: [fermenter]
cases:
  - action: {tool: fill_fermenter, args: {fermenter: f1}}
    history:
      - {tool: sanitise, args: {fermenter: f1}}
    expect: allow
  - action: {tool: fill_fermenter, args: {fermenter: f1}}
    history:
      - {tool: sanitise, args: {fermenter: f2}}
    expect: deny
  - action: {tool: fill_fermenter, args: {fermenter: f1}}
    history:
      - {tool: sanitise, args: {fermenter: f1}, status: failed}
    expect: deny
  - action: {tool: fill_fermenter, args: {fermenter: f1}}
    expect: deny
