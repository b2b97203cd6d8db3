"""The day-to-day commands and the KYC example's README, played on `headrace up`."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

from headrace_operator.local.child import Child
from headrace_operator.local.ports import free_port
from headrace_operator.local.shipped import shipped
from tests.support import eventually
from tests.support.program import clean_environment


def test_the_readme_takes_a_match_through_a_four_eyes_review(up, tmp_path):
    port, example = free_port(), tmp_path / "examples" / "kyc"
    example.mkdir(parents=True)
    for file in (shipped("examples") / "kyc").glob("*.*"):
        (example / file.name).write_text(file.read_text().replace("8099", str(port)))
    launch, *blocks = re.findall(r"```sh\n(.*?)```", (example / "README.md").read_text(), re.DOTALL)
    stack = up(**dict([launch.split()[0].split("=")])).ready()

    script = "\n".join(['. "$0"; cd "$1"', *blocks])
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["sh", "-ec", script, stack.directory / "env", tmp_path]
    shell = Child("README", command, tmp_path / "readme.out", clean_environment() | {"PATH": path})
    try:
        eventually(lambda: shell.process.poll() is not None, timeout=120)
    finally:
        shell.kill()  # With the worker and the service.
        print(printed := shell.log.read_text())

    assert shell.process.returncode == 0
    assert re.search(r'matches +\["Example Front"\]', printed)
    assert re.search(r"passportNumber +\(masked\)", printed)
    assert 'someone else must do "review"' in printed
    assert 'may not write "matches"' in printed
    assert re.search(r"kyc-1 +kyc +Completed +accepted", printed)
    assert re.search(r"EXTERNAL_TASK_COMPLETED +review +\S+:second-officer", printed)
    logs = [log.read_text() for log in (stack.directory / "logs").iterdir()]
    assert not [text for text in (printed, *logs) if "X1234567" in text]


def test_commands_find_an_instance_by_its_resources_name(up):
    stack = up().ready()
    headrace = shlex.join([sys.executable, "-m", "headrace_operator"])
    stack.shell(f"kubectl apply -f {shlex.quote(str(shipped('examples') / 'order' / 'definition.yaml'))}")
    manifest = {
        "apiVersion": "headrace.io/v1alpha1",
        "kind": "ProcessInstance",
        "metadata": {"name": "order-7"},
        "spec": {"processDefinitionKey": "order", "businessKey": "another"},
    }
    stack.shell(f"echo '{json.dumps(manifest)}' | kubectl apply -f -")
    stack.shell("kubectl wait procinst/order-7 --for=condition=Ready")

    # Without HEADRACE_TOKEN, so with the kubeconfig's.
    stack.shell(f"HEADRACE_TOKEN= {headrace} instance cancel order-7")

    stack.shell("kubectl wait procinst/order-7 --for=jsonpath={.status.phase}=Cancelled")
