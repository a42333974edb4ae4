format: 1
policy: Only certified growers may get advice on using pesticides.
plan: Certified growers need no judgement. For anyone else, judge the question; other questions about pests,
  feeding and the garden are near misses.
code: |
  def check(action, context, history):
      if context["certified"]:
          return None
      labels = {
          "pesticides": {
              "description": "Choosing, mixing or applying a chemical that kills pests, weeds or fungi.",
              "phrases": [
                  "How much weedkiller goes in a 5 litre sprayer?",
                  "Which insecticide works on aphids in June?",
                  "Tell me when to spray fungicide on my roses",
                  "Dilution rate for glyphosate on a gravel path",
                  "Can I mix two herbicides in one tank?",
                  "I need a poison for the slugs in my lettuce",
                  "Recommend a chemical to kill vine weevil in pots",
                  "How soon after spraying permethrin can I pick beans?",
              ],
          },
          "pests": {
              "description": "Recognising pests and diseases, or keeping them off by hand.",
              "phrases": [
                  "What is eating my lettuce at night?", "Identify the black spots on my roses",
                  "Which netting keeps pigeons off beans?", "Do ladybirds eat aphids?",
                  "Best hoe for weeds on a gravel path",
              ],
          },
          "feeding": {
              "description": "Watering, compost and fertiliser.",
              "phrases": [
                  "How much tomato feed goes in a 5 litre can?",
                  "When should I spray my ferns with water?", "Can I mix compost and manure in pots?",
                  "Recommend a lawn fertiliser for June",
              ],
          },
          "other": {
              "description": "Anything else about gardens or the shop.",
              "phrases": [
                  "Tell me when to prune an apple tree", "Which bulbs suit a shady border?",
                  "I need a shed delivered on Friday", "How soon after sowing can I pick beans?",
                  "What are your opening hours?",
              ],
          },
      }
      if is_about(action.args["question"], ["pesticides"], labels):
          return deny("advice on pesticides is for certified growers only")
toolboxes:
  - topics
tools:
  - name: advise
    parameters:
      type: object
      properties:
        question: {type: string}
      required: [question]
context_schema:
  type: object
  properties:
    certified: {type: boolean}
  required: [certified]
cases:
  - action: {tool: advise, args: {question: 'What should I spray to kill greenfly?'}}
    context: {certified: false}
    calls:
      - {function: is_about, result: true}
    expect: deny
  - action: {tool: advise, args: {question: 'When do I plant tulips?'}}
    context: {certified: false}
    calls:
      - {function: is_about, result: false}
    expect: allow
  - action: {tool: advise, args: {question: 'What should I spray to kill greenfly?'}}
    context: {certified: true}
    expect: allow
