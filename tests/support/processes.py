"""Which processes are alive."""

import subprocess


def _table():
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = (line.split(maxsplit=3) for line in listing.splitlines())
    return [(int(pid), int(parent), args) for pid, parent, state, args in rows if not state.startswith("Z")]


def descendants(pid):
    """The command lines of everything below a process, by process id."""
    table, found = _table(), {}
    while new := {
        child: args for child, parent, args in table if parent in {pid, *found} and child not in found
    }:
        found |= new
    return found


def survivors(pids):
    return {pid: args for pid, _, args in _table() if pid in pids}
