import subprocess
import sys

import pytest

from tests.support.program import clean_environment


@pytest.fixture
def launch(tmp_path):
    """Starts `headrace test` in the test's folder."""

    def start(*arguments, stderr=subprocess.PIPE):
        command = [sys.executable, "-m", "headrace_operator", "test", *arguments]
        return subprocess.Popen(
            command, cwd=tmp_path, env=clean_environment(), text=True, stdout=subprocess.PIPE, stderr=stderr
        )

    return start


@pytest.fixture
def run(launch):
    def to_the_end(*arguments, **options):
        with launch(*arguments, **options) as process:
            output = process.communicate()
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    return to_the_end
