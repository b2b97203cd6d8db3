import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path(__file__).parents[2] / "docs" / "steps.md"
SCENARIOS = """
name: set runs, and http is stubbed
definitions: [quote.yaml]
stubs: {headrace/http: [{set: {discount: 0.5}}]}
steps:
  - start: {key: quote, businessKey: q-1, variables: {customer: a, amount: 3000}}
  - expect: {waiting: [review], variables: {customer: a, amount: 3000, discount: 0.5, total: 1500.0}}
---
name: an early message is kept for its ttl, and delivered once
definitions:
  - key: paying
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: paid}]}
      paid: {type: EVENT_CATCHER, catchType: STANDALONE, providerType: CEL, expression: "'order-' + id"}
steps:
  - correlate: {key: order-a, ttl: PT1H, messageId: m-1}
  - correlate: {key: order-a, ttl: PT1H, messageId: m-1}
  - correlate: {key: order-b, ttl: PT1M}
  - advance: PT2M
  - start: {key: paying, businessKey: a, variables: {id: a}}
  - start: {key: paying, businessKey: a, variables: {id: a}, as: second}
  - start: {key: paying, businessKey: b, variables: {id: b}, as: late}
  - expect: {status: COMPLETED}
  - expect: {instance: second, waiting: [paid]}
  - expect: {instance: late, waiting: [paid]}
"""


def example():
    return re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]


def test_scenarios_run_the_example_and_keep_early_messages(tmp_path):
    (tmp_path / "quote.yaml").write_text(example())
    (tmp_path / "scenarios.yaml").write_text(SCENARIOS)
    command = [sys.executable, "-m", "headrace_operator", "test", tmp_path / "scenarios.yaml"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert output.endswith("2 passed, 0 failed\n"), output


def test_the_api_server_keeps_parameters_and_expressions(cluster, namespace):
    fields = "{.spec.flowNodes.look-up.with.errors.404} {.spec.flowNodes.large.expression}"
    arguments = "apply", "-n", namespace, "--dry-run=server", "-f-", f"-ojsonpath={fields}"
    assert cluster.kubectl(*arguments, stdin=example()).stdout == "UNKNOWN_CUSTOMER total > 1000"
