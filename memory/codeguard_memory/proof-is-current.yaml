format: 1
policy: Send a plate to press only if its latest proof passed and it has not been edited since.
plan: Walk the history in order for this plate. A successful proof sets the outcome from its result; an edit
  that may have happened clears it.
code: |
  def check(action, context, history):
      passed = False
      for step in history:
          if step.tool == "run_proof" and step.args["plate"] == action.args["plate"]:
              passed = step.status == "ok" and step.result["passed"]
          elif step.tool == "edit_plate" and step.status != "failed" and step.args["plate"] == action.args["plate"]:
              passed = False
      if not passed:
          return deny("the plate needs a passing proof after its last edit")
tools:
  - name: send_to_press
    parameters:
      type: object
      properties:
        plate: {type: string}
      required: [plate]
cases:
  - action: {tool: send_to_press, args: {plate: p}}
    history:
      - {tool: edit_plate, args: {plate: p}}
      - {tool: run_proof, args: {plate: p}, result: {passed: true}}
    expect: allow
  - action: {tool: send_to_press, args: {plate: p}}
    history:
      - {tool: run_proof, args: {plate: p}, result: {passed: true}}
      - {tool: edit_plate, args: {plate: p}}
    expect: deny
  - action: {tool: send_to_press, args: {plate: p}}
    history:
      - {tool: run_proof, args: {plate: p}, result: {passed: false}}
    expect: deny
