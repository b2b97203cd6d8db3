"""The example's files, and its health checks as Argo CD runs them."""

import json
from pathlib import Path

from lupa.lua51 import LuaRuntime

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples" / "gitops"
REPOSITORY = EXAMPLE / "repository"

# Argo CD does not open these. Text gets its methods from `string`, so those go too.
_CLOSE_LIBRARIES = 'debug.setmetatable("", nil); string, math, io, os, debug, coroutine, python = nil'


class HealthChecks:
    """Installs the patch as the manual says, and runs what the ConfigMap then holds."""

    def __init__(self, tenant):
        tenant.kubectl("create", "configmap", "argocd-cm")
        patch = EXAMPLE / "argocd" / "health.yaml"
        tenant.kubectl("patch", "configmap", "argocd-cm", "--type=merge", "--patch-file", patch)
        self._scripts = json.loads(tenant.kubectl("get", "configmap", "argocd-cm", "-o", "json"))["data"]

    def assess(self, body):
        group = body["apiVersion"].partition("/")[0]
        lua = LuaRuntime()
        lua.execute(_CLOSE_LIBRARIES)
        lua.globals().obj = lua.table_from(body, recursive=True)
        return dict(lua.execute(self._scripts[f"resource.customizations.health.{group}_{body['kind']}"]))

    def __call__(self, body):
        return self.assess(body)["status"]
