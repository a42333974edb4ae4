format: 1
policy: Once varnish has been sprayed, the booth may not be used for sanding again in this run.
plan: Deny after any spraying that may have happened, which is every status but failed.
code: |
  def check(action, context, history):
      if count_calls(history, "spray", {"coat": "varnish"}) > 0:
          return deny("varnish has been sprayed in the booth")
tools:
  - name: sand_piece
    parameters:
      type: object
      properties: {}
      required: []
cases:
  - action: {tool: sand_piece, args: {}}
    history:
      - {tool: spray, args: {coat: primer}}
    expect: allow
  - action: {tool: sand_piece, args: {}}
    history:
      - {tool: spray, args: {coat: varnish}, status: unknown}
    expect: deny
