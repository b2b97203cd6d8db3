import subprocess

import pytest
import yaml

from headrace_operator.local.binaries import Binary, fetch
from tests.gitops.kit import CHECKOUT, EXAMPLE

HELM = Binary("helm", "kubernetes-helm", "3", oldest=(3, 0))


def spec_of(file, kind):
    bodies = yaml.safe_load_all((EXAMPLE / file).read_text())
    return next(
        body["spec"] for body in bodies if (body["kind"], body["metadata"]["name"]) == (kind, "headrace")
    )


def argo_cd():
    source = spec_of("argocd/applications.yaml", "Application")["source"]
    return source["path"], source["helm"]["valuesObject"]


def flux():
    spec = spec_of("flux/headrace.yaml", "HelmRelease")
    return spec["chart"]["spec"]["chart"], spec["values"]


@pytest.mark.parametrize("example", [argo_cd, flux])
def test_the_chart_takes_the_values_of_the_example(example):
    chart, values = example()
    command = [fetch(HELM), "template", "headrace", CHECKOUT / chart, "--namespace=headrace", "--values=-"]

    rendered = subprocess.check_output(command, input=yaml.safe_dump(values), text=True)

    assert "registry.example.com/headrace:" in rendered
    assert "P365D" in rendered
    bodies = [body for body in yaml.safe_load_all(rendered) if body]
    assert "shop" in {body["metadata"].get("namespace") for body in bodies}
    assert "StatefulSet" not in {body["kind"] for body in bodies}
