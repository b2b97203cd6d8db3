import yaml

from headrace.definition.parse import parse_definition
from headrace_operator.local.shipped import shipped


def test_the_api_server_accepts_the_order_example(cluster, namespace):
    applied = cluster.kubectl("apply", "-n", namespace, "-f", shipped("examples") / "order")

    assert (applied.stdout.count(" created"), applied.stderr) == (4, "")


def test_the_order_process_is_valid_and_draws_no_warning():
    manifest = yaml.safe_load((shipped("examples") / "order" / "definition.yaml").read_text())

    assert not parse_definition(manifest["spec"], default_key="order", refuse_unknown=True).warnings
