format: 1
policy: An entry that debits more than 5,000 CHF in all needs the treasurer's approval.
plan: read_entry fills in an elided amount and totals the debits by currency. Escalate above the limit.
code: |
  def check(action, context, history):
      total = read_entry(action.args["postings"])["totals"].get("CHF", 0)
      if total > 5000:
          return escalate(f"the entry debits {total} CHF")
toolboxes: [ledger]
tools:
  - name: book
    description: Book a transaction.
    parameters:
      type: object
      properties:
        postings: {type: array, items: {type: object}, description: Each has an account and a signed amount.}
      required: [postings]
cases:
  - action:
      tool: book
      args: {postings: [{account: "Assets:Till", amount: -5000.00 CHF}, {account: "Expenses:Barn"}]}
    expect: allow
  - action:
      tool: book
      args: {postings: [{account: "Assets:Till", amount: -5000.01 CHF}, {account: "Expenses:Barn"}]}
    expect: escalate
