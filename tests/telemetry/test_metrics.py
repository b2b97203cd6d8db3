"""/metrics of the real programs, and the rules and dashboard that read it."""

import base64
import json
import re
from pathlib import Path

import yaml

from tests.api.flows import PACK, REVIEW, begin, deploy, incident_of, ok
from tests.api.kit import Client
from tests.cluster.kit import Tenant, running
from tests.operations.kit import serve
from tests.support import eventually, private_mongod
from tests.telemetry.kit import receiving, scrape, value

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "charts" / "headrace" / "monitoring"
WAIT = {"type": "TIMER_TASK", "providerType": "VARIABLE", "providerVariable": "due"}
SUFFIXES = {"gauge": [""], "counter": ["_total"], "histogram": ["", "_bucket", "_sum", "_count"]}


def named_in(text):
    return set(re.findall(r"\bheadrace_[a-z_]+", text))


async def test_metrics_count_what_happened_and_outlast_mongodb():
    with private_mongod() as mongod, serve(f"{mongod.uri}/metrics") as program:
        api = Client(program.url, "shop")
        await deploy(api, {"pack": PACK})
        await deploy(api, {"review": REVIEW}, key="asked")
        await deploy(api, {"wait": WAIT}, key="timed")
        await incident_of(api, await begin(api))
        for key in "flow", "flow", "flow", "asked", "asked":
            await begin(api, key)
        ok(await api.act("complete", await api.take("pack")))
        await begin(api, "timed", due="2020-01-01T00:00:00Z")
        await api.get("/made-up")

        eventually(lambda: value(scrape(program), "headrace_instances_ended_total"), equals=2)
        seen = scrape(program)
        assert value(seen, "headrace_instances_started_total", process="flow") == 4
        assert value(seen, "headrace_instances_ended_total", process="flow", outcome="Succeeded") == 1
        assert value(seen, "headrace_node_duration_seconds_count", node="pack", status="ERROR") == 1
        assert value(seen, "headrace_node_duration_seconds_count", node="pack", status="SUCCESS") == 1
        assert value(seen, "headrace_incidents_opened_total") == value(seen, "headrace_open_incidents") == 1
        assert value(seen, "headrace_open_tasks") == 2
        assert value(seen, "headrace_waiting_jobs", name="pack", tenant="shop") == 2
        # A date that had passed before the timer was set is not the engine's lateness.
        assert value(seen, "headrace_timer_lateness_seconds_bucket", le="30.0") == 1
        assert value(seen, "headrace_commit_size_sum") >= 11
        assert value(seen, "headrace_api_requests_total", operation="start_instance") == 7
        assert value(seen, "headrace_api_requests_total", operation="other", code="404") == 1

        mongod.kill()
        eventually(lambda: value(scrape(program), "headrace_mongodb_connected"), equals=0)
        seen = scrape(program)
        assert value(seen, "headrace_open_tasks") is None
        assert value(seen, "headrace_instances_started_total") == 7


def test_every_metric_in_the_rules_dashboard_and_manual_exists(cluster, namespace, mongodb_uri):
    with (
        receiving() as sink,
        running(cluster, mongodb_uri, ("serve", "operator", "sidecar"), **webhook(sink)) as programs,
        Tenant(cluster, namespace, mongodb_uri) as tenant,
    ):
        tenant.start()
        assert value(scrape(programs.operator), "headrace_instances_started_total", process="expense") == 1
        eventually(lambda: value(scrape(programs.sidecar), "headrace_status_lag_seconds_count"))

        def served():
            families = [family for program in vars(programs).values() for family in scrape(program)]
            return {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}

        rules = yaml.safe_load((MONITORING / "alerts.yaml").read_text())
        dashboard = json.loads((MONITORING / "dashboard.json").read_text())
        for source in rules, dashboard, (ROOT / "docs" / "observability.md").read_text():
            wanted = named_in(str(source))
            assert len(wanted) > 10
            eventually(lambda wanted=wanted: wanted - served(), equals=set(), timeout=15)


def webhook(sink):
    secret = "whsec_" + base64.b64encode(bytes(32)).decode()
    return {"HEADRACE_RELAY_WEBHOOK_URL": f"{sink.url}/events", "HEADRACE_RELAY_WEBHOOK_SECRET": secret}
