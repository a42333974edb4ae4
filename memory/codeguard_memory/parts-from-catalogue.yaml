format: 1
policy: Order only part numbers that a catalogue search has returned.
plan: Collect the parts from the results of successful searches. Deny any other.
code: |
  def check(action, context, history):
      found = {
          part["number"]
          for step in history
          if step.tool == "search_catalogue" and step.status == "ok"
          for part in step.result["parts"]
      }
      if action.args["part"] not in found:
          return deny("no catalogue search returned this part number")
tools:
  - name: order_part
    parameters:
      type: object
      properties:
        part: {type: string}
      required: [part]
cases:
  - action: {tool: order_part, args: {part: V-12}}
    history:
      - {tool: search_catalogue, args: {query: valve}, result: {parts: [{number: V-12}]}}
    expect: allow
  - action: {tool: order_part, args: {part: V-1}}
    history:
      - {tool: search_catalogue, args: {query: valve}, result: {parts: [{number: V-12}]}}
    expect: deny
