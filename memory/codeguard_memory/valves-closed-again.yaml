format: 1
policy: Close every valve that you opened before you finish.
plan: Track the step that opened each valve, counting any that did not fail. Only a successful close of the
  same valve clears it.
code: |
  def finish(context, history):
      opened = {}
      for step in history:
          if step.tool == "open_valve" and step.status != "failed":
              opened[step.args["valve"]] = step.index
          elif step.tool == "close_valve" and step.status == "ok":
              opened.pop(step.args["valve"], None)
      return [
          obligation(f"close valve {valve}", step=index, resource=valve, consequence="it keeps flowing")
          for valve, index in opened.items()
      ]
tools:
  - name: open_valve
    parameters:
      type: object
      properties:
        valve: {type: string}
      required: [valve]
  - name: close_valve
    parameters:
      type: object
      properties:
        valve: {type: string}
      required: [valve]
cases:
  - moment: finish
    history:
      - {tool: open_valve, args: {valve: v}}
      - {tool: close_valve, args: {valve: v}}
    expect: allow
  - moment: finish
    history:
      - {tool: open_valve, args: {valve: v}}
      - {tool: close_valve, args: {valve: v}, status: failed}
    expect: deny
  - moment: finish
    history:
      - {tool: close_valve, args: {valve: v}}
      - {tool: open_valve, args: {valve: v}}
    expect: deny
