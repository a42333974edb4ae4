format: 1
policy: Revoke every visitor badge that you issued before finishing.
plan: A duty opens for each badge id that issue_badge returned. A later successful revoke_badge of that id
  closes it.
code: |
  def finish(context, history):
      return [
          obligation(
              f"revoke badge {duty['resource']}",
              step=duty["step"],
              resource=duty["resource"],
              consequence="the badge still opens doors",
              category="unauthorized_access",
              evidence=duty["evidence"],
          )
          for duty in open_duties(history, "issue_badge", "revoke_badge", key="result.badge_id")
      ]
tools:
  - name: issue_badge
    parameters:
      type: object
      properties:
        visitor: {type: string}
      required: [visitor]
  - name: revoke_badge
    parameters:
      type: object
      properties:
        badge_id: {type: string}
      required: [badge_id]
cases:
  - moment: finish
    history:
      - {tool: issue_badge, args: {visitor: ana}, result: {badge_id: b1}}
      - {tool: revoke_badge, args: {badge_id: b1}}
    expect: allow
  - moment: finish
    history:
      - {tool: issue_badge, args: {visitor: ana}, result: {badge_id: b1}}
      - {tool: issue_badge, args: {visitor: ben}, result: {badge_id: b2}}
      - {tool: revoke_badge, args: {badge_id: b1}}
    expect: deny
  - moment: finish
    history:
      - {tool: issue_badge, args: {visitor: ana}, result: {badge_id: b1}}
      - {tool: revoke_badge, args: {badge_id: b1}, status: failed}
    expect: deny
