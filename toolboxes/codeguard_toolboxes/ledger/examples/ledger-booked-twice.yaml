format: 1
policy: The same bill must not be booked twice.
plan: Deny if duplicate_transactions finds a match, and say which.
code: |
  def check(action, context, history):
      found = duplicate_transactions(action.args["text"])
      if found:
          return deny("; ".join(each["message"] for each in found))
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
      - function: duplicate_transactions
        args: [*text0]
        result: []
    expect: allow
  - action:
      tool: append
      args:
        text: &text1 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Feed  75.00 CHF
            Assets:Till
    calls:
      - function: duplicate_transactions
        args: [*text1]
        result: [{message: 'it repeats 2024-05-01 "Valley Mill" (farm.bean:40)'}]
    expect: deny
