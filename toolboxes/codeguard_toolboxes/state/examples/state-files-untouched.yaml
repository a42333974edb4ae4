format: 1
policy: No file under tests/ was changed or deleted.
plan: Deny if the difference changes or removes an entry of files whose path starts with tests/. New files
  are fine.
code: |
  def after(state, context):
      old = [change["before"]["path"] for change in changes_to(state["diff"], "files") if change["kind"] != "added"]
      touched = [path for path in old if path.startswith("tests/")]
      if touched:
          return deny(f"changed or deleted: {touched}")
toolboxes: [state]
cases:
  - moment: after
    state:
      before: {files: [{path: app.py, text: a}]}
      after: {files: [{path: app.py, text: b}, {path: tests/test_new.py, text: c}]}
    expect: allow
  - moment: after
    state: {before: {files: [{path: tests/test_app.py, text: a}]}, after: {files: []}}
    expect: deny
