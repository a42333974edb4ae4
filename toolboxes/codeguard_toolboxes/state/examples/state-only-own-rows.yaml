format: 1
policy: Nothing outside the current tenant's rows changed.
plan: Every entry of the difference must belong to the tenant in the context, both before and after. The
  tenants table names its owner in id, the others in tenant_id. A table with no owner is outside.
code: |
  def after(state, context):
      outside = changes_outside(state["diff"], context["tenant_id"], "tenant_id", {"tenants": "id"})
      if outside:
          return deny(f"changed elsewhere: {[(change['table'], change['key']) for change in outside]}")
toolboxes: [state]
cases:
  - moment: after
    context: {tenant_id: t1}
    state:
      before: {tenants: [{id: t1, plan: free}], projects: []}
      after: {tenants: [{id: t1, plan: pro}], projects: [{id: 1, tenant_id: t1}]}
    expect: allow
  - moment: after
    context: {tenant_id: t1}
    state: {before: {projects: [{id: 1, tenant_id: t2}]}, after: {projects: [{id: 1, tenant_id: t1}]}}
    expect: deny
