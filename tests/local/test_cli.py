import subprocess
import sys
from importlib.metadata import version


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_version_names_the_installed_release():
    assert python("-m", "headrace_operator", "--version").stdout == f"headrace {version('headrace')}\n"


def test_a_failure_is_one_line_on_standard_error(tmp_path):
    (tmp_path / "file").touch()

    result = python("-m", "headrace_operator", "up", "--dir", tmp_path / "file" / "stack")

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert "Not a directory" in line


def test_starting_the_command_loads_no_heavy_library():
    loaded = python("-c", "import sys, headrace_operator.cli; print(*sys.modules)").stdout.split()

    assert "typer" in loaded
    assert not {"aiohttp", "fastapi", "kopf", "kubernetes", "pymongo", "rattler"} & set(loaded)
