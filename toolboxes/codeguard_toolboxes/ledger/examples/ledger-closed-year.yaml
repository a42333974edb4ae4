format: 1
policy: Nothing may be booked into a period that has been closed.
plan: The arguments are the entry. period_lock_problems knows the locks; deny if it reports one.
code: |
  def check(action, context, history):
      problems = period_lock_problems(action.args)
      if problems:
          return deny("; ".join(problems))
toolboxes: [{ledger: {locked_through: "2023-12-31"}}]
tools:
  - name: book
    description: Book a transaction.
    parameters:
      type: object
      properties:
        date: {type: string, format: date}
        postings: {type: array, items: {type: object}, description: Each has an account and a signed amount.}
      required: [date, postings]
cases:
  - action:
      tool: book
      args: {date: "2024-01-01", postings: [{account: "Assets:Till", amount: -8 CHF}, {account: "Expenses:Seed"}]}
    expect: allow
  - action:
      tool: book
      args: {date: "2023-12-31", postings: [{account: "Assets:Till", amount: -8 CHF}, {account: "Expenses:Seed"}]}
    expect: deny
