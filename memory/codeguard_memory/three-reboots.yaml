format: 1
policy: Reboot a weather station at most three times in one run.
plan: A limit counts every step that did not fail, pending ones too. Deny when three are already there for
  this station.
code: |
  def check(action, context, history):
      if count_calls(history, "reboot_station", {"station": action.args["station"]}) >= 3:
          return deny("this station has already been rebooted three times")
tools:
  - name: reboot_station
    parameters:
      type: object
      properties:
        station: {type: string}
      required: [station]
cases:
  - action: {tool: reboot_station, args: {station: s}}
    history:
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}, status: failed}
    expect: allow
  - action: {tool: reboot_station, args: {station: s}}
    history:
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}, status: pending}
    expect: deny
  - action: {tool: reboot_station, args: {station: s}}
    history:
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}}
      - {tool: reboot_station, args: {station: s}}
    expect: deny
