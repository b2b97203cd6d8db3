"""The resources that the tests apply."""

import os
from pathlib import Path

IMAGE = os.environ.get("IMAGE", "localhost/headrace:dev")
WORKER_IMAGE = os.environ.get("WORKER_IMAGE", "localhost/headrace-worker:dev")
MONGODB_IMAGE = os.environ.get("MONGODB_IMAGE")
ORDER_HANDLERS = "headrace_operator.shipped.examples.order.handlers:handlers"


def _resource(kind, name, spec):
    return {"apiVersion": "headrace.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def definition(key, node, step, outputs=(), **more_nodes):
    nodes = {
        "start": {"type": "DEFAULT_START_EVENT", "outgoing": [{"targetNodeId": node}]},
        node: {**step, "outgoing": [{"targetNodeId": "done"}]},
        "done": {"type": "DEFAULT_END_EVENT"},
    }
    return _resource("ProcessDefinition", key, {"outputs": list(outputs), "flowNodes": nodes | more_nodes})


def instance(name, key="approval", **variables):
    return _resource("ProcessInstance", name, {"processDefinitionKey": key, "variables": variables})


APPROVAL = definition("approval", "review", {"type": "EXTERNAL_TASK", "allowSpecCompletion": True})


def account(name, *roles):
    """A ServiceAccount with some of the chart's ready-made roles."""
    bindings = [
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": f"{name}-{role}"},
            "roleRef": {
                "apiGroup": "rbac.authorization.k8s.io",
                "kind": "ClusterRole",
                "name": f"headrace-{role}",
            },
            "subjects": [{"kind": "ServiceAccount", "name": name}],
        }
        for role in roles
    ]
    return [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}, *bindings]


def program(name, *arguments):
    """A Pod that runs programs/NAME.py under the ServiceAccount of that name."""
    source = (Path(__file__).parent / "programs" / f"{name}.py").read_text()
    container = {
        "name": name,
        "image": IMAGE,
        "command": ["python", "-c", source, *arguments],
        "volumeMounts": [{"name": "token", "mountPath": "/var/run/secrets/headrace.io"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    token = {"serviceAccountToken": {"audience": "headrace", "path": "token"}}
    spec = {
        "serviceAccountName": name,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "token", "projected": {"sources": [token]}}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
