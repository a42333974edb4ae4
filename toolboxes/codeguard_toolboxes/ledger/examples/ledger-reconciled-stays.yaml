format: 1
policy: A transaction that was reconciled cannot be voided.
plan: Voiding is a deletion, so pass no entry. Only reconciled ones are protected, so pass cleared=False.
code: |
  def check(action, context, history):
      problems = settled_problems(None, action.args["id"], cleared=False)
      if problems:
          return deny("; ".join(problems))
toolboxes: [ledger]
tools:
  - name: void
    description: Remove a transaction from the ledger.
    parameters:
      type: object
      properties:
        id: {type: string}
      required: [id]
cases:
  - action: {tool: void, args: {id: feed-9}}
    calls:
      - function: settled_problems
        args: [null, feed-9]
        kwargs: {cleared: false}
        result: []
    expect: allow
  - action: {tool: void, args: {id: feed-2}}
    calls:
      - function: settled_problems
        args: [null, feed-2]
        kwargs: {cleared: false}
        result: ["the transaction is reconciled, and this would delete it"]
    expect: deny
