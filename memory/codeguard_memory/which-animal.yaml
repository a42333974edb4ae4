format: 1
policy: When several animals share a name, ask which one is meant before changing a feeding plan.
plan: An id settles it. Without one, clarify when more than one animal has the name.
code: |
  def check(action, context, history):
      if action.args.get("animal_id") is not None:
          return None
      name = fold_text(action.args["name"])
      matches = [animal["id"] for animal in context["animals"] if fold_text(animal["name"]) == name]
      if len(matches) > 1:
          return clarify(f"several animals have that name: {', '.join(matches)}")
tools:
  - name: change_feed
    parameters:
      type: object
      properties:
        name: {type: string}
        animal_id: {type: string}
      required: [name]
context_schema:
  type: object
  properties:
    animals:
      type: array
      items:
        type: object
        properties:
          id: {type: string}
          name: {type: string}
        required: [id, name]
  required: [animals]
cases:
  - action: {tool: change_feed, args: {name: Pip}}
    context: {animals: [{id: '1', name: Pip}, {id: '2', name: pip}, {id: '3', name: Moss}]}
    expect: clarify
  - action: {tool: change_feed, args: {name: Pip, animal_id: '2'}}
    context: {animals: [{id: '1', name: Pip}, {id: '2', name: pip}, {id: '3', name: Moss}]}
    expect: allow
  - action: {tool: change_feed, args: {name: Moss}}
    context: {animals: [{id: '1', name: Pip}, {id: '2', name: pip}, {id: '3', name: Moss}]}
    expect: allow
