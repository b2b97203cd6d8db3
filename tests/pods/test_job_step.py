import json

import pytest

from tests.pods.commands import soon
from tests.pods.manifests import IMAGE, definition, instance
from tests.pods.release import JOBS

SAY = 'printf \'{"said": "%s %s"}\' "$WORDS" "$TOKEN" > /dev/termination-log'
WAIT = ["sh", "-c", "trap 'exit 0' TERM; sleep 600 & wait"]
FAILURES = {
    "exit": ({"command": ["sh", "-c", "echo no ink > /dev/termination-log; exit 7"]}, "code 7. no ink"),
    "no-program": ({"command": ["/absent"]}, "/absent"),
    "bad-image": ({"image": "localhost/UPPER:1"}, "InvalidImageName"),
    "no-key": ({"secretEnv": {"TOKEN": {"name": "billing", "key": "absent"}}}, "absent"),
    "timeout": ({"command": WAIT, "timeout": "PT30S"}, "timeout of 30 s"),  # Its Pod must start by then.
    "long": ({"command": ["sh", "-c", "seq 3000 > /dev/termination-log"]}, "was cut"),
}


def process(name, parameters, boundaries=(), **nodes):
    step = {
        "type": "EXECUTABLE_TASK",
        "executor": "headrace/job",
        "with": {"image": IMAGE, "serviceAccountName": "steps", **parameters},
        "retryPolicy": {"strategy": "LINEAR", "maxAttempts": 1},
        "boundaryEventIds": list(boundaries),
    }
    return definition(name, "run", step, ["said"], **nodes), instance(name, name, words="$(HOME) é")


def leftovers(name):
    selector = f"--selector=headrace.io/instance={JOBS.status(name)['instanceId']}"
    return JOBS.kubectl("get", "jobs,pods", selector, "-o", "name").split()


@pytest.fixture(scope="module", autouse=True)
def started(release):
    """All at once, so that their Pods start side by side."""
    JOBS.kubectl("create", "serviceaccount", "steps")
    JOBS.kubectl("create", "secret", "generic", "billing", "--from-literal=token=opal")
    JOBS.kubectl("label", "serviceaccount/steps", "secret/billing", "headrace.io/job=true")
    said = {"env": {"WORDS": "${words}"}, "secretEnv": {"TOKEN": {"name": "billing", "key": "token"}}}
    catcher = {"type": "BOUNDARY_ERROR_HANDLER", "attachedToRef": "run", "errorCode": "DECLINED"}
    JOBS.apply(
        *process("say", {"command": ["sh", "-c", SAY], **said}),
        *process(
            "decline",
            {"command": ["sh", "-c", "exit 3"], "errors": {"3": "DECLINED"}},
            ["catch"],
            catch={**catcher, "outgoing": [{"targetNodeId": "declined"}]},
            declined={"type": "DEFAULT_END_EVENT"},
        ),
        *process("cancel", {"command": WAIT}),
        *process("delete", {"command": WAIT}),
        *process("evict", {"command": WAIT}),
        *(part for name, (parameters, _) in FAILURES.items() for part in process(name, parameters)),
    )
    JOBS.wait("condition=Ready", "procdef", "--all")
    soon(lambda: all("instanceId" in status for status in JOBS.statuses().values()))
    yield
    JOBS.kubectl("delete", "procinst,procdef", "--all")


def running_pod(name):
    pod = soon(lambda: [found for found in leftovers(name) if found.startswith("pod/")])[0]
    JOBS.wait("condition=Ready", pod)
    return pod


def incident(name):
    def settled():
        status = JOBS.status(name)
        return status if status.get("incidents") or "endNode" in status else None

    status = soon(settled)
    assert "endNode" not in status, "The step succeeded."
    return status["incidents"][0]["message"]


def test_a_container_gets_values_as_they_are_and_sets_variables():
    JOBS.wait("condition=Succeeded", "procinst/say")
    assert JOBS.status("say")["outputs"] == {"said": "$(HOME) é opal"}
    soon(lambda: leftovers("say"), equals=[])


def test_a_listed_exit_code_is_a_business_error():
    JOBS.wait("condition=Completed", "procinst/decline")
    assert JOBS.status("decline")["endNode"] == "declined"


def test_cancelling_an_instance_removes_its_pod():
    running_pod("cancel")
    JOBS.kubectl("patch", "procinst/cancel", "--type=merge", "-p", '{"spec": {"cancel": true}}')
    soon(lambda: leftovers("cancel"), equals=[])


def test_a_deleted_pod_fails_its_step_even_if_it_exits_with_zero():
    JOBS.kubectl("delete", running_pod("delete"))
    assert "its Pod" in incident("delete")


def test_a_drained_pod_fails_its_step_even_if_it_exits_with_zero():
    name = running_pod("evict").removeprefix("pod/")
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    path = f"/api/v1/namespaces/{JOBS.name}/pods/{name}/eviction"
    JOBS.kubectl("create", "--raw", path, "-f", "-", stdin=eviction)
    assert "its Pod" in incident("evict")


@pytest.mark.parametrize("name", FAILURES)
def test_an_incident_names_why_the_container_failed(name):
    assert FAILURES[name][1] in incident(name)
