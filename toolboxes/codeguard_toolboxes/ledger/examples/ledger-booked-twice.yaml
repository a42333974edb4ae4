format: 1
policy: The same bill must not be booked twice.
plan: Deny if duplicate_transactions finds a certain match. A look-alike may be a second bill, which only the user knows, so confirm.
code: |
  def check(action, context, history):
      found = duplicate_transactions(action.args["text"])
      if found:
          message = "; ".join(each["message"] for each in found)
          if any(each["certain"] for each in found):
              return deny(message)
          return confirm(message)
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
        result: [{certain: true, message: 'it has the id of 2024-05-01 "Valley Mill" (farm.bean:40)'}]
    expect: deny
  - action: {tool: append, args: {text: *text1}}
    calls:
      - function: duplicate_transactions
        args: [*text1]
        result: [{certain: false, message: 'it looks like 2024-05-01 "Valley Mill" (farm.bean:40)'}]
    expect: confirm
