format: 1
policy: Gardeners may water only their own plot, unless they are a warden.
plan: Wardens are exempt. For anyone else, deny unless the plot is among the user's plots.
code: |
  def check(action, context, history):
      if context["user"]["is_warden"]:
          return None
      if action.args["plot"] not in context["user"]["plots"]:
          return deny("the plot is not one of this gardener's")
tools:
  - name: water_plot
    parameters:
      type: object
      properties:
        plot: {type: string}
      required: [plot]
context_schema:
  type: object
  properties:
    user:
      type: object
      properties:
        is_warden: {type: boolean}
        plots: {type: array, items: {type: string}}
      required: [is_warden, plots]
  required: [user]
cases:
  - action: {tool: water_plot, args: {plot: b2}}
    context: {user: {is_warden: false, plots: [b2]}}
    expect: allow
  - action: {tool: water_plot, args: {plot: b3}}
    context: {user: {is_warden: false, plots: [b2]}}
    expect: deny
  - action: {tool: water_plot, args: {plot: b3}}
    context: {user: {is_warden: true}}
    expect: allow
