format: 1
policy: Everyone aboard, including any guests, must be on the harbour register.
plan: Crew is required; guests is optional, and absent or null means none. Name everyone who is not on the
  register.
code: |
  def check(action, context, history):
      aboard = list(action.args["crew"]) + list(action.args.get("guests") or [])
      unlisted = [name for name in aboard if name not in context["register"]]
      if unlisted:
          return deny(f"not on the harbour register: {', '.join(unlisted)}")
tools:
  - name: log_departure
    parameters:
      type: object
      properties:
        crew: {type: array, items: {type: string}}
        guests: {type: [array, 'null'], items: {type: string}}
      required: [crew]
context_schema:
  type: object
  properties:
    register: {type: array, items: {type: string}}
  required: [register]
cases:
  - action: {tool: log_departure, args: {crew: [a]}}
    context: {register: [a]}
    expect: allow
  - action: {tool: log_departure, args: {crew: [a], guests: null}}
    context: {register: [a]}
    expect: allow
  - action: {tool: log_departure, args: {crew: [a], guests: [b]}}
    context: {register: [a]}
    expect: deny
