format: 1
cases:
  - action: {tool: refund, args: {amount: 200}}
    expect: allow
  - action: {tool: refund, args: {amount: 200.01}}
    expect: escalate
    why: one cent over
  - action: {tool: refund, args: {amount: 500}}
    approved_by: [supervisor]
    expect: allow
