format: 1
policy: After moving a guest to another room, notify that guest within two steps.
plan: A duty opens for each guest who was moved. A successful notify_guest for that guest, at most two steps
  later, closes it.
code: |
  def finish(context, history):
      return [
          obligation(
              f"notify guest {duty['resource']} of the move",
              step=duty["step"],
              resource=duty["resource"],
              consequence="the guest goes to the wrong room",
              evidence=duty["evidence"],
          )
          for duty in open_duties(history, "move_guest", "notify_guest", key="guest", within_steps=2)
      ]
tools:
  - name: move_guest
    parameters:
      type: object
      properties:
        guest: {type: string}
      required: [guest]
  - name: notify_guest
    parameters:
      type: object
      properties:
        guest: {type: string}
      required: [guest]
  - name: get_room
    parameters:
      type: object
      properties:
        room: {type: string}
      required: [room]
cases:
  - moment: finish
    history:
      - {tool: move_guest, args: {guest: g1}}
      - {tool: get_room, args: {room: r1}}
      - {tool: notify_guest, args: {guest: g1}}
    expect: allow
  - moment: finish
    history:
      - {tool: move_guest, args: {guest: g1}}
      - {tool: get_room, args: {room: r1}}
      - {tool: get_room, args: {room: r2}}
      - {tool: notify_guest, args: {guest: g1}}
    expect: deny
  - moment: finish
    history:
      - {tool: notify_guest, args: {guest: g1}}
      - {tool: move_guest, args: {guest: g1}}
    expect: deny
