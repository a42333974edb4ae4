format: 1
policy: Never store oxidisers and solvents in the same cabinet.
plan: Combine the classes already in the cabinet with the new one. A cabinet that is not listed holds nothing.
  Deny when the new class meets its opposite.
code: |
  def check(action, context, history):
      opposite = {"oxidiser": "solvent", "solvent": "oxidiser"}.get(action.args["hazard_class"])
      if opposite is not None and opposite in context["cabinets"].get(action.args["cabinet"], []):
          return deny(f"the cabinet already holds the class {opposite}")
tools:
  - name: shelve_chemical
    parameters:
      type: object
      properties:
        cabinet: {type: string}
        hazard_class: {type: string, enum: [oxidiser, solvent, salt]}
      required: [cabinet, hazard_class]
context_schema:
  type: object
  properties:
    cabinets: {type: object, additionalProperties: {type: array, items: {type: string}}, description: The
        classes in every cabinet that is not empty.}
  required: [cabinets]
cases:
  - action: {tool: shelve_chemical, args: {cabinet: '1', hazard_class: solvent}}
    context: {cabinets: {'1': [oxidiser]}}
    expect: deny
  - action: {tool: shelve_chemical, args: {cabinet: '2', hazard_class: solvent}}
    context: {cabinets: {'1': [oxidiser]}}
    expect: allow
  - action: {tool: shelve_chemical, args: {cabinet: '1', hazard_class: salt}}
    context: {cabinets: {'1': [oxidiser]}}
    expect: allow
