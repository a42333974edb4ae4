format: 1
policy: A manuscript moves from draft to edited to typeset to printed, one stage at a time and never backwards.
plan: Deny unless the new stage is the one right after the present stage.
code: |
  def check(action, context, history):
      stages = ["draft", "edited", "typeset", "printed"]
      if stages.index(action.args["stage"]) != stages.index(context["stage"]) + 1:
          return deny(f"a manuscript that is {context['stage']} can only move to the next stage")
tools:
  - name: advance_manuscript
    parameters:
      type: object
      properties:
        stage: {type: string, enum: [draft, edited, typeset, printed]}
      required: [stage]
context_schema:
  type: object
  properties:
    stage: {type: string, enum: [draft, edited, typeset, printed]}
  required: [stage]
cases:
  - action: {tool: advance_manuscript, args: {stage: typeset}}
    context: {stage: edited}
    expect: allow
  - action: {tool: advance_manuscript, args: {stage: printed}}
    context: {stage: edited}
    expect: deny
  - action: {tool: advance_manuscript, args: {stage: draft}}
    context: {stage: edited}
    expect: deny
