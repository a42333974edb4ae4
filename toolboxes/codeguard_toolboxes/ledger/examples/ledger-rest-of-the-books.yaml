format: 1
policy: An entry must not break a balance assertion or change an opening balance.
plan: new_book_errors finds broken assertions, and moved_pads finds padding that would absorb the entry. Deny on either.
code: |
  def check(action, context, history):
      text = action.args["text"]
      problems = list(new_book_errors(text)) + [pad["message"] for pad in moved_pads(text)]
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
      - function: new_book_errors
        args: [*text0]
        result: []
      - function: moved_pads
        args: [*text0]
        result: []
    expect: allow
  - action:
      tool: append
      args:
        text: &text1 |
          2024-05-02 * "Valley Mill" "Feed"
            Expenses:Feed  12.00 CHF
            Assets:Till
    calls:
      - function: new_book_errors
        args: [*text1]
        result: []
      - function: moved_pads
        args: [*text1]
        result: [{message: "the pad of Assets:Till would change from 300.00 CHF to 312.00 CHF"}]
    expect: deny
