format: 1
policy: Use only accounts that are open in the ledger and hold the currency.
plan: account_problems checks existence, dates and currencies. Deny if it reports anything.
code: |
  def check(action, context, history):
      problems = account_problems(action.args["text"])
      if problems:
          return deny("; ".join(problems))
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
      - function: account_problems
        args: [*text0]
        result: []
    expect: allow
  - action:
      tool: append
      args:
        text: &text1 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Hay  80.00 CHF
            Assets:Till
    calls:
      - function: account_problems
        args: [*text1]
        result: ["the account Expenses:Hay does not exist"]
    expect: deny
