format: 1
policy: Each role may use only what the access toolbox's roles setting grants it.
plan: The grants are in the setting, so pass the role and the whole analysis.
code: |
  def check(action, context, history):
      forbidden = forbidden_for_role(context["role"], sql_access(action.args["sql"]))
      if forbidden:
          return deny(f"this role may not {', '.join(forbidden)}")
toolboxes:
  - access:
      roles:
        usher: {read: {seats: '*'}, write: {seats: [sold]}}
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
    role: {type: string}
  required: [role]
cases:
  - action: {tool: run_sql, args: {sql: update seats set sold = true where id = 7}}
    context: {role: usher}
    expect: allow
  - action: {tool: run_sql, args: {sql: update seats set price = 0 where id = 7}}
    context: {role: usher}
    expect: deny
  - action: {tool: run_sql, args: {sql: select id from seats}}
    context: {role: guest}
    expect: deny
