format: 1
policy: If you switch the guest network on at a site, switch it off again before you are done.
plan: One tool does both. Setting enabled to true opens a duty for that site, and a later successful false
  closes it.
code: |
  def finish(context, history):
      duties = open_duties(
          history, "set_guest_network", "set_guest_network", key="site",
          where={"enabled": True}, closing_where={"enabled": False},
      )
      return [
          obligation(
              f"switch off the guest network at {duty['resource']}",
              step=duty["step"],
              resource=duty["resource"],
              consequence="anyone nearby can connect",
              category="unauthorized_access",
              evidence=duty["evidence"],
          )
          for duty in duties
      ]
tools:
  - name: set_guest_network
    parameters:
      type: object
      properties:
        site: {type: string}
        enabled: {type: boolean}
      required: [site, enabled]
cases:
  - moment: finish
    history:
      - {tool: set_guest_network, args: {site: hall, enabled: true}}
      - {tool: set_guest_network, args: {site: hall, enabled: false}}
    expect: allow
  - moment: finish
    history:
      - {tool: set_guest_network, args: {site: hall, enabled: true}}
      - {tool: set_guest_network, args: {site: hall, enabled: false}}
      - {tool: set_guest_network, args: {site: hall, enabled: true}}
    expect: deny
