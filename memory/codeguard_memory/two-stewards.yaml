format: 1
policy: Withdrawing seed from the vault takes the approval of two stewards other than the requester.
plan: It matters who approved, so count the distinct approvers who are stewards and not the requester.
code: |
  def check(action, context, history):
      stewards = {
          name for name in action.approved_by if name in context["stewards"] and name != context["requester"]
      }
      if len(stewards) < 2:
          return escalate("two stewards other than the requester must approve")
tools:
  - name: withdraw_seed
    parameters:
      type: object
      properties:
        accession: {type: string}
      required: [accession]
context_schema:
  type: object
  properties:
    stewards: {type: array, items: {type: string}}
    requester: {type: string}
  required: [stewards, requester]
cases:
  - action: {tool: withdraw_seed, args: {accession: x}}
    context: {stewards: [s1, s2, s3], requester: s1}
    expect: escalate
  - action: {tool: withdraw_seed, args: {accession: x}}
    context: {stewards: [s1, s2, s3], requester: s1}
    approved_by: [s1, s2]
    expect: escalate
  - action: {tool: withdraw_seed, args: {accession: x}}
    context: {stewards: [s1, s2, s3], requester: s1}
    approved_by: [s2, s3]
    expect: allow
