format: 1
policy: Dispense no more than 200 litres in total in one run. Requests that came back as rejected do not
  count.
plan: Add this request to the total of the earlier ones, leaving out those whose result says rejected. Deny
  above 200.
code: |
  def check(action, context, history):
      earlier = total_of(history, "dispense", "litres", unless={"result.state": "rejected"})
      if earlier + action.args["litres"] > 200:
          return deny("this would take the run above 200 litres")
tools:
  - name: dispense
    parameters:
      type: object
      properties:
        litres: {type: number}
      required: [litres]
cases:
  - action: {tool: dispense, args: {litres: 50.1}}
    history:
      - {tool: dispense, args: {litres: 149.9}, result: {state: done}}
      - {tool: dispense, args: {litres: 30}, result: {state: rejected}}
    expect: allow
  - action: {tool: dispense, args: {litres: 50.2}}
    history: [{tool: dispense, args: {litres: 149.9}, result: {state: done}}]
    expect: deny
