import sys
from types import SimpleNamespace

import pytest

from headrace_operator.cli import main


@pytest.fixture
def headrace(monkeypatch, capsys):
    """Runs the command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["headrace", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def save(tmp_path):
    def write(text, name="process.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write
