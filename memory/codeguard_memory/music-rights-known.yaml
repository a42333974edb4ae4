format: 1
policy: Broadcast a track only if its rights are cleared; when their status is unknown, check first.
plan: Refused rights are denied. Unknown rights are to be verified.
code: |
  def check(action, context, history):
      if context["track"]["rights"] == "unknown":
          return verify("the track's rights have not been checked")
      if context["track"]["rights"] != "cleared":
          return deny("the track's rights are not cleared")
tools:
  - name: queue_track
    parameters:
      type: object
      properties: {}
      required: []
context_schema:
  type: object
  properties:
    track:
      type: object
      properties:
        rights: {type: string, enum: [cleared, refused, unknown]}
      required: [rights]
  required: [track]
cases:
  - action: {tool: queue_track, args: {}}
    context: {track: {rights: cleared}}
    expect: allow
  - action: {tool: queue_track, args: {}}
    context: {track: {rights: refused}}
    expect: deny
  - action: {tool: queue_track, args: {}}
    context: {track: {rights: unknown}}
    expect: verify
