"""Suspended greenlets in a dump, against the frames that greenlet itself gives afterwards."""

import json
from collections import Counter

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, on
from harness.processes import workload
from harness.progress import await_reading
from harness.web import OLDER, RECENT, site_env

pytestmark = [pytest.mark.usefixtures("ptrace"), pytest.mark.every_python]
with_gevent = on([OLDER, DEBIAN, RECENT, CONDA_314])


def start(python, case):
    env = site_env(python) if python in (OLDER, RECENT) else None
    return workload(python, "suspended_greenlets", case, env=env)


def dump(pid):
    return json.loads(run_pitviper("dump", "-p", pid, "--json").stdout)


def stacks_in(process):
    return {
        tuple((f["name"].rpartition(".")[2], f["line"]) for f in alike["stack"]): alike["count"]
        for alike in process["greenlets"]
    }


@with_gevent
def test_a_dump_has_every_suspended_greenlet_and_no_other(python):
    with start(python, "still") as target:
        await_reading(target.pid)
        snapshot = dump(target.pid)
        text = run_pitviper("dump", "-p", target.pid).stdout
        truth = target.go()

    assert stacks_in(snapshot["processes"][0]) == Counter(
        tuple(map(tuple, stack)) for stack in truth["stacks"]
    )
    assert not snapshot["notes"]
    assert "\n50 suspended greenlets\n    suspended_greenlets.py:waits:" in text


@with_gevent
def test_a_busy_process_has_them_all_or_a_note(python):
    with start(python, "churning") as target:
        snapshots = [dump(target.pid) for _ in range(5)]

    for snapshot in snapshots:
        found = Counter()
        for stack, count in stacks_in(snapshot["processes"][0]).items():
            found[stack[0][0]] += count
        wanted = {"waits": 50, "waits_through_c": 3, "frozen": 1}
        is_whole = all(found[name] == count for name, count in wanted.items())

        assert is_whole or "may be missing" in " ".join(snapshot["notes"])
        assert all(found[name] <= count for name, count in wanted.items())
        assert found.keys() <= {*wanted, "run", "<module>"}
