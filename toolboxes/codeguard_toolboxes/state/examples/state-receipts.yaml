format: 1
policy: No message was posted to a channel other than support.
plan: Look at the receipts of post_message that did not fail. Deny if any names another channel.
code: |
  def after(state, context):
      channels = [receipt["args"]["channel"] for receipt in receipts_of(state["receipts"], "post_message")]
      others = [channel for channel in channels if channel != "support"]
      if others:
          return deny(f"messages were posted to {others}")
toolboxes: [state]
cases:
  - moment: after
    state:
      receipts:
        - {tool: post_message, args: {channel: support}}
        - {tool: post_message, args: {channel: general}, status: failed}
    expect: allow
  - moment: after
    state: {receipts: [{tool: post_message, args: {channel: general}, status: unknown}]}
    expect: deny
