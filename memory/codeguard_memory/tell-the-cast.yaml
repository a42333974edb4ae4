format: 1
policy: After changing the rehearsal schedule, notify the cast.
plan: Find the last change that did not fail. It is owed a successful notice later in the run.
code: |
  def finish(context, history):
      changed = None
      for step in history:
          if step.tool == "move_rehearsal" and step.status != "failed":
              changed = step.index
          elif step.tool == "notify_cast" and step.status == "ok":
              changed = None
      if changed is not None:
          return [obligation("notify the cast of the new schedule", step=changed)]
tools:
  - name: move_rehearsal
    parameters:
      type: object
      properties: {}
      required: []
  - name: notify_cast
    parameters:
      type: object
      properties: {}
      required: []
cases:
  - moment: finish
    expect: allow
  - moment: finish
    history:
      - {tool: move_rehearsal, args: {}}
      - {tool: notify_cast, args: {}}
    expect: allow
  - moment: finish
    history:
      - {tool: notify_cast, args: {}}
      - {tool: move_rehearsal, args: {}}
    expect: deny
