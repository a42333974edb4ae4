format: 1
policy: Quarry blasts may be scheduled on weekdays only, and never on a public holiday.
plan: Read the blast's day in the site's zone. Deny Saturdays, Sundays and listed holidays.
code: |
  def check(action, context, history):
      day = local_time(action.args["at"], context["site_zone"])
      if day["weekday"] in ("Saturday", "Sunday"):
          return deny(f"{day['date']} is a {day['weekday']}")
      if day["date"] in context["holidays"]:
          return deny(f"{day['date']} is a public holiday")
tools:
  - name: schedule_blast
    parameters:
      type: object
      properties:
        at: {type: string, format: date-time}
      required: [at]
context_schema:
  type: object
  properties:
    site_zone: {type: string}
    holidays: {type: array, items: {type: string, format: date}}
  required: [site_zone, holidays]
cases:
  - action: {tool: schedule_blast, args: {at: '2030-02-01T03:00:00Z'}}
    context: {site_zone: Australia/Perth, holidays: ['2030-01-28']}
    expect: allow
  - action: {tool: schedule_blast, args: {at: '2030-02-01T23:00:00Z'}}
    context: {site_zone: Australia/Perth, holidays: ['2030-01-28']}
    expect: deny
  - action: {tool: schedule_blast, args: {at: '2030-01-28T03:00:00Z'}}
    context: {site_zone: Australia/Perth, holidays: ['2030-01-28']}
    expect: deny
