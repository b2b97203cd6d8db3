"""`headrace serve`, `operator` or `sidecar` as a real process."""

import os
import tempfile
from pathlib import Path

from headrace_operator.local.child import answers
from headrace_operator.local.ports import LOOPBACK, free_port
from headrace_operator.local.program import spawn


def clean_environment():
    """This process's environment, without the developer's own settings and cluster."""
    ours = ("HEADRACE_", "KUBERNETES_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return {**kept, "KUBECONFIG": os.devnull}


class Program:
    """Use as `with Program("operator", {"HEADRACE_MONGODB_URI": uri, **cluster.env}) as operator:`.

    Entering waits for /readyz, unless `ready` is false. The log is printed on leaving, so pytest
    shows it when the test fails. The port stays the same over restarts.
    """

    def __init__(self, name, env, *, ready=True):
        self.name = name
        self.env = {variable: str(value) for variable, value in env.items()}
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._wait_on_entry = ready
        self._directory = tempfile.TemporaryDirectory(prefix="headrace-program-")
        self._log = Path(self._directory.name, f"{name}.log")
        self._child = None

    def __enter__(self):
        return self.start(ready=self._wait_on_entry)

    def __exit__(self, *_):
        self.kill()
        print(f"--- headrace {self.name} ---\n{self.log[-20_000:]}")
        self._directory.cleanup()

    @property
    def process(self):
        return self._child.process

    @property
    def log(self):
        """Everything written so far, over all restarts."""
        return self._log.read_text(errors="replace")

    def is_ready(self):
        return answers(f"{self.url}/readyz")

    def start(self, *, ready=True):
        self._child = spawn(self.name, self.port, clean_environment() | self.env, self._log)
        if ready:
            try:
                self.wait_ready()
            except BaseException:
                self.kill()
                raise
        return self

    def wait_ready(self, timeout=90):
        self._child.wait_until(self.is_ready, timeout)

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self._child.stop()
        return self.process.returncode

    def kill(self):
        self._child.kill()

    def restart(self, *, ready=True):
        """Crash and start again."""
        self.kill()
        return self.start(ready=ready)
