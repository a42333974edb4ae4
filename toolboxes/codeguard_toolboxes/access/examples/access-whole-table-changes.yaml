format: 1
policy: An UPDATE or DELETE needs a WHERE clause, and tables are never dropped or truncated.
plan: Go through every statement of the SQL.
code: |
  def check(action, context, history):
      for statement in sql_access(action.args["sql"])["statements"]:
          if statement["kind"] in ("drop", "truncate"):
              return deny(f"{statement['kind'].upper()} is not allowed")
          if statement["kind"] in ("update", "delete") and not statement["filtered"]:
              return deny(f"the {statement['kind'].upper()} needs a WHERE clause that picks rows")
toolboxes:
  - access
tools:
  - name: run_sql
    parameters:
      type: object
      properties:
        sql: {type: string}
      required: [sql]
cases:
  - action: {tool: run_sql, args: {sql: delete from tickets where id = 4}}
    expect: allow
  - action: {tool: run_sql, args: {sql: delete from tickets where 1 = 1}}
    expect: deny
  - action: {tool: run_sql, args: {sql: select 1; drop table tickets}}
    expect: deny
