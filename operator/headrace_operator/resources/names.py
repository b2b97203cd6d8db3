"""How the resources are named in the Kubernetes API."""

GROUP = "headrace.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
CATEGORY = "headrace"

DEFINITION_KIND = "ProcessDefinition"
DEFINITIONS = "processdefinitions"

INSTANCE_KIND = "ProcessInstance"
INSTANCES = "processinstances"
