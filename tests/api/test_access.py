import asyncio
import json
import secrets
from dataclasses import replace

import pytest

from headrace import Handlers
from headrace.api.access import Permission, Unauthenticated
from headrace.client.worker import Worker
from headrace.errors import Forbidden, Unavailable
from headrace_operator.access.recent import Recent
from headrace_operator.access.reviews import REMEMBERED_SECONDS, KubernetesAccess
from headrace_operator.kube.api import connect
from tests.api.kit import Client, process, start, working
from tests.support import Program, eventually, eventually_async

JOBS = {"resources": ["jobs"], "verbs": ["update"]}
HISTORY = {"resources": ["history"], "verbs": ["get"]}


@pytest.fixture(scope="module")
def server(database, cluster):
    with Program("serve", {"HEADRACE_MONGODB_URI": database, **cluster.env}) as program:
        yield program
        assert "Traceback" not in program.log
        assert cluster.token not in program.log


@pytest.fixture
def tenant(cluster):
    name = f"tenant-{secrets.token_hex(4)}"
    cluster.kubectl("create", "namespace", name)
    return name


@pytest.fixture
def admin(api, cluster):
    return replace(api, token=cluster.token)


@pytest.fixture
def account(cluster, tenant):
    """Makes a ServiceAccount with these rules in `namespace` (None for everywhere), and returns its token."""

    def create(*rules, namespace=tenant, audience="headrace", group=False):
        name = f"account-{secrets.token_hex(4)}"
        rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        subject = {"kind": "ServiceAccount", "name": name, "namespace": tenant}
        binding = {
            "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "Group", "name": f"system:serviceaccounts:{tenant}"} if group else subject],
        }
        role = {"kind": "ClusterRole", "rules": [{"apiGroups": ["headrace.io"], **rule} for rule in rules]}
        manifests = "".join(json.dumps(rbac | manifest) for manifest in (role, binding))
        cluster.kubectl("create", "serviceaccount", name, "-n", tenant)
        cluster.kubectl("create", "-n", namespace or tenant, "-f-", stdin=manifests)
        flags = [f"--audience={audience}"] if audience else []
        return cluster.kubectl("create", "token", name, "-n", tenant, *flags).stdout.strip()

    return create


@pytest.fixture
async def access(cluster, monkeypatch):
    """With a clock that the test moves by setting `.now`."""
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    async with connect() as api:
        checker = KubernetesAccess(api, clock=lambda: getattr(checker, "now", 0))
        yield checker


async def every_route(client, job):
    """Calls each route that OpenAPI lists, so that a new one cannot be forgotten here."""
    paths = (await client.get("/openapi.json")).body["paths"]
    assert len(paths) >= 5
    body = json.dumps({"token": job["token"], "names": [job["name"]]})
    for template, operations in paths.items():
        path = template.removeprefix("/api/v1").format(id=job["id" if "/jobs/" in template else "instanceId"])
        for method in operations:
            yield await client.send(method, path, None if method == "get" else body)


async def test_no_route_answers_without_a_token_that_is_good_here(admin, account, engine, tenant):
    await start(engine, process("pack"), tenant)
    job = await admin.take("pack")

    for token in (None, "made-up", account(JOBS, HISTORY, audience="someone-else")):
        async for reply in every_route(replace(admin, token=token), job):
            assert (reply.refusal, reply.headers["WWW-Authenticate"]) == ((401, "UNAUTHORIZED"), "Bearer")
    assert (await replace(admin, token=None).send("POST", "/jobs/fetch", "{")).status == 401


async def test_a_grant_in_another_namespace_gets_nothing_whatever_the_header_says(
    admin, account, engine, tenant
):
    victim = replace(admin, tenant=f"victim-{secrets.token_hex(4)}")
    instance = await start(engine, process("pack"), victim.tenant)
    job = await victim.take("pack")
    stranger = replace(admin, token=account({"resources": ["*"], "verbs": ["*"]}))

    for header in (victim.tenant, None, "*"):
        async for reply in every_route(replace(stranger, tenant=header), job):
            assert reply.refusal == (403, "FORBIDDEN")
    async for reply in every_route(stranger, job):
        assert reply.body == [] or reply.refusal == (403, "FORBIDDEN")
        assert victim.tenant not in str(reply.body)
    assert (await victim.act("complete", job)).status == 204
    assert (await stranger.act("complete", job)).status == 403
    assert len(await victim.events(instance, "PROCESS_INSTANCE_FINISHED")) == 1


@pytest.mark.parametrize("options", [{}, {"audience": None}, {"group": True}], ids=str)
async def test_a_grant_on_jobs_lets_a_worker_work_but_not_read_history(api, account, engine, tenant, options):
    worker = replace(api, token=account(JOBS, **options))
    instance = await start(engine, process("pack"), tenant)

    assert (await worker.act("complete", await worker.take("pack"))).status == 204
    assert (await worker.get(f"/process-instances/{instance.id}/events")).status == 403


async def test_a_grant_for_one_handler_covers_that_handler_alone(admin, account, engine, tenant):
    packer = replace(admin, token=account({**JOBS, "resourceNames": ["pack"]}))
    await start(engine, process("pack", "charge"), tenant)

    refused = await packer.post("/jobs/fetch", names=["pack", "charge"])
    assert f'may not update jobs named "charge" in the namespace "{tenant}"' in refused.message
    packing = await packer.take("pack")
    assert [(await packer.act("complete", packing)).status for _ in range(2)] == [204, 204]
    assert (await packer.act("extend", packing)).status == 409

    charging = await admin.take("charge")
    for token in (charging["token"], charging["token"].replace("charge", "pack")):
        assert (await packer.act("complete", charging, token=token)).status == 403


async def test_history_is_read_with_a_grant_in_its_namespace_or_everywhere(server, account, engine, tenant):
    local = Client(server.url, token=account(HISTORY))
    auditor = Client(server.url, token=account(HISTORY, namespace=None))
    own, tenantless = [await start(engine, process("pack"), owner) for owner in (tenant, None)]

    assert await local.events(own) == await auditor.events(own) != []
    assert await auditor.events(tenantless)
    assert (await local.get(f"/process-instances/{tenantless.id}/events")).status == 403


async def test_a_worker_follows_its_token_file(api, account, cluster, engine, tenant, tmp_path, caplog):
    handlers, file = Handlers(), tmp_path / "token"
    handlers.task("pack")(lambda task: None)
    with pytest.raises(Forbidden, match="cannot be read"):
        await Worker(handlers, url=api.url, token=file, namespace=tenant).run()
    file.write_text(f"{account(JOBS)}\n")

    async with working(handlers, api, token=file):
        await engine.wait((await start(engine, process("pack"), tenant)).id)
        file.write_text("expired")
        instance = await start(engine, process("pack"), tenant)
        await eventually_async(lambda: "does not accept this token" in caplog.text)
        file.write_text(f"\ufeff{cluster.token}\r\n")
        assert (await engine.wait(instance.id)).status == "COMPLETED"


async def test_a_revoked_grant_ends_within_seconds(access, account, cluster, tenant):
    caller = await access.authenticate(account(JOBS))
    permission = Permission("update", "jobs", tenant)
    assert await access.allows(caller, permission)

    cluster.kubectl("delete", "rolebindings", "--all", "-n", tenant)
    can_i = ["auth", "can-i", "update", "jobs.headrace.io", "-n", tenant, f"--as={caller.name}"]
    eventually(lambda: cluster.kubectl(*can_i, check=False).stdout, equals="no\n")

    assert await access.allows(caller, permission)
    access.now = REMEMBERED_SECONDS
    assert not await access.allows(caller, permission)


async def test_without_the_api_server_everyone_is_refused_until_it_is_back(access, admin, cluster):
    caller = await access.authenticate(cluster.token)
    access.now = REMEMBERED_SECONDS

    cluster.stop_api_server()
    try:
        with pytest.raises(Unavailable):
            await access.authenticate(cluster.token)
        with pytest.raises(Unavailable):
            await access.allows(caller, Permission("update", "jobs", None))
        reply = await admin.post("/jobs/fetch", names=["pack"])
        assert reply.refusal == (503, "UNAVAILABLE")
        assert str(cluster.port) not in reply.message
    finally:
        cluster.start_api_server()

    assert await access.authenticate(cluster.token) == caller
    assert await admin.fetch("pack") == []
    with pytest.raises(Unauthenticated):
        await access.authenticate("made-up")


async def test_a_burst_asks_once_and_old_answers_make_room():
    recent, asked = Recent(size=2, seconds=5, clock=lambda: 0), []

    async def answer(key):
        async def ask():
            asked.append(key)
            return key

        return await recent.get(key, ask)

    assert await asyncio.gather(*map(answer, "aaab")) == [*"aaab"]
    await answer("c")
    await answer("a")
    assert asked == [*"abca"]
