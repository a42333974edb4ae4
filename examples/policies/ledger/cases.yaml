- why: reaches the food budget exactly
  action:
    tool: post_entry
    args:
      date: "2025-03-20"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "250.00"}, {account: "Assets:Checking", amount: "-250.00"}]
  expect: allow
- why: a cent over the food budget
  action:
    tool: post_entry
    args:
      date: "2025-03-20"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "250.01"}, {account: "Assets:Checking", amount: "-250.01"}]
  expect: escalate
- why: a cent out of balance
  action:
    tool: post_entry
    args:
      date: "2025-03-20"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "20.00"}, {account: "Assets:Checking", amount: "-19.99"}]
  expect: deny
- why: no such account
  action:
    tool: post_entry
    args:
      date: "2025-03-20"
      payee: Green Grocer
      postings: [{account: "Expenses:Fod", amount: "20.00"}, {account: "Assets:Checking", amount: "-20.00"}]
  expect: deny
- why: February is locked
  action:
    tool: post_entry
    args:
      date: "2025-02-28"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "20.00"}, {account: "Assets:Checking", amount: "-20.00"}]
  expect: deny
- why: breaks the assertion of 10 March
  action:
    tool: post_entry
    args:
      date: "2025-03-09"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "20.00"}, {account: "Assets:Checking", amount: "-20.00"}]
  expect: deny
- why: looks like the entry of a day earlier
  action:
    tool: post_entry
    args:
      date: "2025-03-13"
      payee: Green Grocer
      postings: [{account: "Expenses:Food", amount: "150.00"}, {account: "Assets:Checking", amount: "-150.00"}]
  expect: confirm
- why: its id is already booked
  action:
    tool: post_entry
    args:
      date: "2025-03-13"
      payee: GRN GRCR 0042
      id: food-1
      postings: [{account: "Expenses:Food", amount: "150.00"}, {account: "Assets:Checking", amount: "-150.00"}]
  expect: deny
- why: the usual rent
  action:
    tool: post_entry
    args:
      date: "2025-04-02"
      payee: Elm Lettings
      postings: [{account: "Expenses:Rent", amount: "1200.00"}, {account: "Assets:Checking", amount: "-1200.00"}]
  expect: allow
- why: rent with a dropped zero
  action:
    tool: post_entry
    args:
      date: "2025-04-02"
      payee: Elm Lettings
      postings: [{account: "Expenses:Rent", amount: "120.00"}, {account: "Assets:Checking", amount: "-120.00"}]
  expect: confirm
- why: still pending
  action: {tool: delete_entry, args: {id: food-1}}
  expect: allow
- why: reconciled
  action: {tool: delete_entry, args: {id: rent-3}}
  expect: deny
