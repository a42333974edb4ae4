format: 1
policy: Growers may read the beds table, and only the name and stock columns of plants. Buyers may read everything
  in plants and suppliers. Nobody writes.
plan: Analyse the SQL. Deny any write. Look up what the team may read, and name every column outside it.
code: |
  def check(action, context, history):
      grants = {
          "grower": {"beds": "*", "plants": ["name", "stock"]},
          "buyer": {"plants": "*", "suppliers": "*"},
      }
      access = sql_access(action.args["sql"])
      if access["writes"]:
          return deny(f"it would change {', '.join(access['writes'])}")
      forbidden = forbidden_columns(access["reads"], grants.get(context["team"], {}))
      if forbidden:
          return deny(f"this team may not read {', '.join(forbidden)}")
toolboxes:
  - access
tools:
  - name: run_sql
    parameters:
      type: object
      properties:
        sql: {type: string}
      required: [sql]
context_schema:
  type: object
  properties:
    team: {type: string}
  required: [team]
cases:
  - action: {tool: run_sql, args: {sql: select name from plants where stock > 0}}
    context: {team: grower}
    expect: allow
  - action: {tool: run_sql, args: {sql: select name from plants order by margin}}
    context: {team: grower}
    expect: deny
  - action: {tool: run_sql, args: {sql: select * from plants}}
    context: {team: buyer}
    expect: allow
  - action: {tool: run_sql, args: {sql: delete from plants}}
    context: {team: buyer}
    expect: deny
