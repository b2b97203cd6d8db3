"""The chart's rules, dashboard and OTLP endpoint."""

import json

import yaml

from tests.chart.kit import CHART, Helm, one

ON = {"prometheusRule": {"enabled": True}, "grafanaDashboard": {"enabled": True}}


def test_the_chart_ships_the_dashboard_and_confines_the_rules_to_its_namespace():
    objects = Helm(4).objects(ON)
    dashboard = one(objects, "ConfigMap", "headrace-dashboard")
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"
    shipped = json.loads((CHART / "monitoring" / "dashboard.json").read_text())
    assert json.loads(dashboard["data"]["headrace.json"]) == shipped
    [group] = one(objects, "PrometheusRule", "headrace")["spec"]["groups"]
    [plain] = yaml.safe_load((CHART / "monitoring" / "alerts.yaml").read_text())["groups"]
    for rule, original in zip(group["rules"], plain["rules"], strict=True):
        assert rule["expr"].count('{namespace="ops"') == rule["expr"].count("headrace_")
        unconfined = rule["expr"].replace('{namespace="ops"}', "").replace('namespace="ops", ', "")
        assert rule | {"expr": unconfined} == original


def test_the_otlp_endpoint_reaches_all_three_programs():
    objects = Helm(4).objects({"otlp": {"endpoint": "http://collector:4318"}})
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    setting = {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector:4318"}
    assert [setting in container["env"] for pod in pods for container in pod["containers"]] == [True] * 3
