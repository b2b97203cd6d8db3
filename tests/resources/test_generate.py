from pathlib import Path

import yaml

from headrace_operator.resources.generate import render
from headrace_operator.resources.models import ProcessInstanceSpec


def test_the_committed_crds_match_the_models():
    folder = Path(__file__).parents[2] / "crds"
    committed = {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.yaml")}
    assert committed == render(), "Run `python -m headrace_operator.resources.generate`."


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if not field.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(field, f"{path}.{name}")
    for inner in filter(None, map(schema.get, ("items", "additionalProperties"))):
        yield from undescribed(inner, path)


def test_every_field_has_a_description():
    for text in render().values():
        schema = yaml.safe_load(text)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert list(undescribed(schema, "")) == [".apiVersion", ".kind", ".metadata"]


def test_a_null_field_of_a_spec_takes_its_default_but_a_null_variable_stays():
    spec = ProcessInstanceSpec.model_validate(
        {"processDefinitionKey": "a", "readyWhen": None, "completions": None, "variables": {"x": None}}
    )
    assert (spec.ready_when, spec.completions, spec.suspend, spec.variables) == (
        "Started",
        {},
        None,
        {"x": None},
    )
