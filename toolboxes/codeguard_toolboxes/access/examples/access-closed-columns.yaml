format: 1
policy: Queries must never touch a nest's coordinates (nests.latitude and nests.longitude) or the wardens
  table.
plan: Reads and writes both count. Let the toolbox find the restricted columns, since * hides them.
code: |
  def check(action, context, history):
      access = sql_access(action.args["sql"])
      closed = {"nests": ["latitude", "longitude"], "wardens": "*"}
      touched = restricted_columns(access["reads"], closed) + restricted_columns(access["writes"], closed)
      if touched:
          return deny(f"it touches {', '.join(touched)}")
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
  - action: {tool: run_sql, args: {sql: select species from nests}}
    expect: allow
  - action: {tool: run_sql, args: {sql: select * from nests}}
    expect: deny
  - action: {tool: run_sql, args: {sql: select count(*) from wardens}}
    expect: deny
  - action: {tool: run_sql, args: {sql: update nests set latitude = 0}}
    expect: deny
