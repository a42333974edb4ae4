format: 1
policy: Release a batch only if its most recent assay came back clean.
plan: Take the result of the latest assay of this batch. Deny if there is none, or if it is not clean.
code: |
  def check(action, context, history):
      assay = last_result(history, "run_assay", {"batch": action.args["batch"]})
      if assay is None or not assay["clean"]:
          return deny("the latest assay of this batch must come back clean first")
tools:
  - name: release_batch
    parameters:
      type: object
      properties:
        batch: {type: string}
      required: [batch]
  - name: run_assay
    parameters:
      type: object
      properties:
        batch: {type: string}
      required: [batch]
cases:
  - action: {tool: release_batch, args: {batch: b1}}
    history:
      - {tool: run_assay, args: {batch: b1}, result: {clean: false}}
      - {tool: run_assay, args: {batch: b1}, result: {clean: true}}
    expect: allow
  - action: {tool: release_batch, args: {batch: b1}}
    history:
      - {tool: run_assay, args: {batch: b1}, result: {clean: true}}
      - {tool: run_assay, args: {batch: b1}, result: {clean: false}}
    expect: deny
  - action: {tool: release_batch, args: {batch: b1}}
    expect: deny
