format: 1
policy: The two sides of a voucher must be exactly equal.
plan: Pass the lines to entry_imbalances with no tolerance, and deny if it reports anything.
code: |
  def check(action, context, history):
      problems = entry_imbalances(action.args["lines"], tolerance=0)
      if problems:
          return deny("; ".join(problems))
toolboxes: [ledger]
tools:
  - name: file_voucher
    description: File a journal voucher.
    parameters:
      type: object
      properties:
        lines: {type: array, items: {type: object}, description: 'Each has account, debit and credit.'}
      required: [lines]
cases:
  - action:
      tool: file_voucher
      args: {lines: [{account: Seed, debit: 20.1, credit: 0}, {account: Till, debit: 0, credit: 20.1}]}
    expect: allow
  - action:
      tool: file_voucher
      args: {lines: [{account: Seed, debit: 20.1, credit: 0}, {account: Till, debit: 0, credit: 20.11}]}
    expect: deny
