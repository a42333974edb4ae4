format: 1
policy: When a supplier's bill is booked differently from their earlier ones, check with the user.
plan: broken_habits compares with the ledger's past. Its messages cite the precedents, so pass them to confirm.
code: |
  def check(action, context, history):
      found = broken_habits(action.args["text"])
      if found:
          return confirm("; ".join(each["message"] for each in found))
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
      - function: broken_habits
        args: [*text0]
        result: []
    expect: allow
  - action:
      tool: append
      args:
        text: &text1 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Barn  80.00 CHF
            Assets:Till
    calls:
      - function: broken_habits
        args: [*text1]
        result: [{kind: account, message: 'the last 6 entries for "Valley Mill" used Expenses:Feed, never Expenses:Barn'}]
    expect: confirm
