- action: {tool: run_sql, args: {sql: "select name, total from customers c join orders o on o.customer_id = c.id"}}
  context: {role: support}
  expect: allow
- action: {tool: run_sql, args: {sql: "select name from customers where card_number like '4%'"}}
  context: {role: support}
  expect: deny
  why: a filter reads the column too
- action: {tool: run_sql, args: {sql: "update orders set status = 'sent' where id = 7"}}
  context: {role: support}
  expect: allow
- action: {tool: run_sql, args: {sql: "update orders set status = 'sent' where id = 7"}}
  context: {role: analyst}
  expect: deny
- action: {tool: run_sql, args: {sql: "update orders set status = 'sent'"}}
  context: {role: support}
  expect: escalate
- action: {tool: run_python, args: {code: "pd.read_sql('select * from orders', db).total.mean()"}}
  context: {role: analyst}
  expect: allow
- action: {tool: run_python, args: {code: "pd.read_sql(f'select * from {name}', db)"}}
  context: {role: analyst}
  expect: deny
  why: the table cannot be known
