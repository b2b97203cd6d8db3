import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.specs.openapi import checks

from tests.api.flows import REVIEW, begin, deploy, task_of

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.response_schema_conformance,
]


async def test_generated_requests_get_documented_answers_and_never_a_500(api):
    definition = await deploy(api, {"review": REVIEW})
    schema = schemathesis.openapi.from_url(f"{api.url}/api/v1/openapi.json")
    operations = [it.ok() for it in schema.get_all_operations()]
    assert len(operations) > 30

    for operation in operations:
        if operation.path.endswith(("/stream", "/jobs/fetch")):  # These wait.
            continue
        instance = await begin(api, n=1)
        known = {"process-instances": instance, "external-tasks": await task_of(api, instance)}
        probe(operation, api.tenant, known.get(operation.path.split("/")[3], definition)["id"])


def probe(operation, tenant, known_id):
    modes = schemathesis.GenerationMode
    cases = operation.as_strategy(generation_mode=modes.POSITIVE)
    if operation.body or operation.query:
        cases |= operation.as_strategy(generation_mode=modes.NEGATIVE)

    @seed(1)
    @settings(
        max_examples=12,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def send(case):
        if "{id}" in operation.path:
            case.path_parameters["id"] = known_id
        case.call_and_validate(headers={"X-Tenant-Id": tenant}, checks=CHECKS)

    send()
