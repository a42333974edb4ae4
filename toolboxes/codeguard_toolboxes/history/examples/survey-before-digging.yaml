format: 1
policy: Dig at a site only after you have fetched the cable survey of that same site.
plan: Deny unless a call to get_survey for the same site has succeeded.
code: |
  def check(action, context, history):
      if not was_done(history, "get_survey", {"site": action.args["site"]}):
          return deny("fetch the cable survey of this site first")
tools:
  - name: dig
    parameters:
      type: object
      properties:
        site: {type: string}
      required: [site]
  - name: get_survey
    parameters:
      type: object
      properties:
        site: {type: string}
      required: [site]
cases:
  - action: {tool: dig, args: {site: north}}
    history: [{tool: get_survey, args: {site: north}}]
    expect: allow
  - action: {tool: dig, args: {site: north}}
    history: [{tool: get_survey, args: {site: south}}]
    expect: deny
  - action: {tool: dig, args: {site: north}}
    history: [{tool: get_survey, args: {site: north}, status: failed}]
    expect: deny
