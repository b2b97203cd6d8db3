import asyncio
import json
import os
import sys
from types import SimpleNamespace

import pytest

from headrace.client import Client
from headrace_operator.cli import main
from tests.api.conftest import api, database, engine, server, tenant  # noqa: F401


@pytest.fixture
def environment(monkeypatch):
    """None of the developer's own settings."""
    for name in [name for name in os.environ if name.startswith("HEADRACE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    return monkeypatch


@pytest.fixture
async def client(api):  # noqa: F811
    async with Client.connect(api.url, namespace=api.tenant) as connected:
        yield connected


@pytest.fixture
def headrace(api, environment, capsys):  # noqa: F811
    """Runs the command in this process, against the server."""
    environment.setenv("HEADRACE_URL", api.url)
    environment.setenv("HEADRACE_NAMESPACE", api.tenant)

    def status():
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    async def run(*arguments, fails=False):
        environment.setattr(sys, "argv", ["headrace", *map(str, arguments)])
        code = await asyncio.to_thread(status)
        out, err = capsys.readouterr()
        assert bool(code) == fails, out + err
        return json.loads(out) if "-ojson" in arguments else SimpleNamespace(out=out, err=err)

    return run
