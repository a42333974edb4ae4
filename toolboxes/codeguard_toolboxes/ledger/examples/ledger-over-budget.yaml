format: 1
policy: Going over a budget needs the treasurer's approval.
plan: The budgets are in the ledger, so write no figure here. Escalate if budget_overruns finds any.
code: |
  def check(action, context, history):
      found = budget_overruns(action.args["text"])
      if found:
          return escalate("; ".join(each["message"] for each in found))
toolboxes: [ledger]
tools:
  - name: append
    description: Append to the farm's ledger.
    parameters:
      type: object
      properties:
        text: {type: string, description: One transaction as Beancount text.}
      required: [text]
cases:
  - action:
      tool: append
      args:
        text: &text0 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Feed  80.00 CHF
            Assets:Till
    calls:
      - function: budget_overruns
        args: [*text0]
        result: []
    expect: allow
  - action:
      tool: append
      args:
        text: &text1 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Feed  900.00 CHF
            Assets:Till
    calls:
      - function: budget_overruns
        args: [*text1]
        result: [{message: "Expenses:Feed comes to 900.00 CHF, against a monthly budget of 500.00 CHF"}]
    expect: escalate
