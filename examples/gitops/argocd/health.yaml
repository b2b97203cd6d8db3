# A patch that teaches Argo CD the health of both kinds:
#   kubectl -n argocd patch configmap argocd-cm --type=merge --patch-file health.yaml
data:
  resource.customizations.health.headrace.io_ProcessDefinition: &health |
    local status = obj.status or {}
    -- A status about an earlier spec must not let a new release through.
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for Headrace to act on this spec."}
    end

    local health = {status = "Progressing"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      elseif condition.type == "Ready" then
        health.message = condition.message
        if condition.status == "True" then
          health.status = "Healthy"
        elseif condition.reason == "Suspended" then
          health.status = "Suspended"
        end
      end
    end
    return health
  resource.customizations.health.headrace.io_ProcessInstance: *health
