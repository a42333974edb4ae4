format: 1
policy: An intern's analysis code may read only the tides table, and the station and height columns of gauges.
plan: Others are not covered. Find what the Python reads, and name every column outside the grant.
code: |
  def check(action, context, history):
      if context["role"] != "intern":
          return None
      reads = python_access(action.args["code"])["reads"]
      forbidden = forbidden_columns(reads, {"tides": "*", "gauges": ["station", "height"]})
      if forbidden:
          return deny(f"an intern may not read {', '.join(forbidden)}")
toolboxes:
  - access
tools:
  - name: run_cell
    parameters:
      type: object
      properties:
        code: {type: string}
      required: [code]
context_schema:
  type: object
  properties:
    role: {type: string}
  required: [role]
cases:
  - action: {tool: run_cell, args: {code: rows = db.execute('select height from gauges').fetchall()}}
    context: {role: intern}
    expect: allow
  - action: {tool: run_cell, args: {code: rows = db.execute('select owner from gauges').fetchall()}}
    context: {role: intern}
    expect: deny
  - action: {tool: run_cell, args: {code: rows = db.execute('select owner from gauges').fetchall()}}
    context: {role: analyst}
    expect: allow
