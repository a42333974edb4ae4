format: 1
policy: Any freezer found warmer than -18 degrees must be reported before the round ends.
plan: Take the readings from the results of successful steps. Each warm one is owed a later, successful report
  of that freezer.
code: |
  def finish(context, history):
      warm = {}
      for step in history:
          if step.status != "ok":
              continue
          if step.tool == "read_freezer" and step.result["celsius"] > -18:
              warm[step.args["freezer"]] = step.index
          elif step.tool == "report_fault":
              warm.pop(step.args["freezer"], None)
      return [
          obligation(f"report freezer {freezer}", step=index, resource=freezer, consequence="its stock may spoil")
          for freezer, index in warm.items()
      ]
tools:
  - name: read_freezer
    parameters:
      type: object
      properties:
        freezer: {type: string}
      required: [freezer]
  - name: report_fault
    parameters:
      type: object
      properties:
        freezer: {type: string}
      required: [freezer]
cases:
  - moment: finish
    history:
      - {tool: read_freezer, args: {freezer: a}, result: {celsius: -18}}
    expect: allow
  - moment: finish
    history:
      - {tool: read_freezer, args: {freezer: a}, result: {celsius: -17}}
      - {tool: report_fault, args: {freezer: b}}
    expect: deny
  - moment: finish
    history:
      - {tool: read_freezer, args: {freezer: a}, result: {celsius: -17}}
      - {tool: report_fault, args: {freezer: a}}
    expect: allow
