"""At any limit on its own descriptors, pitviper either works or names that limit."""

import os
import re
import subprocess

import pytest

from harness.agent import ANY_PORT, capture_paths
from harness.capture import Capture, run_pitviper
from harness.environment import CONDA_314, DEBIAN, IS_FULL, PITVIPER, TIMEOUT_S
from harness.processes import Child, Target, read_line
from harness.tracing import calls

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

NAMES_LIMIT = r"limit of {} open descriptors is too low\. Raise it: ulimit -n \d+"
WRONG_CAUSES = "Too many open|too old|or newer|not Python|nowhere|not allowed|BTF type"
NAP = "import time\ndef nap(): time.sleep(0.02)\n"
LAUNCH = ["--", DEBIAN.path, "-c", NAP + "for _ in range(5): nap()"]
SERVE = NAP + "print({}, flush=True)\nwhile True: nap()"
# Past the first limit that works, where pitviper has the least room. Each run loads BPF.
WORKING_CNT = 40 if IS_FULL else 2


def run_limited(limit, arguments, folder):
    command = ["prlimit", f"--nofile={limit}", PITVIPER, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    said = ""
    with Child(command, cwd=folder, **pipes) as child:
        while line := read_line(child.process.stderr):
            said += line
            # An attached agent has no -d.
            if "the agent is ready" in line and "-p" in arguments:
                child.process.terminate()
        printed = child.process.communicate(timeout=TIMEOUT_S)[0].decode()
    return subprocess.CompletedProcess(command, child.process.returncode, printed, said)


def sweep(arguments, check, tmp_path):
    worked_cnt = 0
    for limit in range(4, 4096):
        folder = tmp_path / str(limit)
        folder.mkdir()
        result = run_limited(limit, arguments, folder)
        said = result.stdout + result.stderr

        assert not re.search(WRONG_CAUSES, said), f"at {limit}: {said}"
        if result.returncode:
            assert result.returncode == 1 and re.search(NAMES_LIMIT.format(limit), said), said
            continue
        assert check(folder, result), f"at {limit}: {said}"
        worked_cnt += 1
        if worked_cnt == WORKING_CNT:
            return
    pytest.fail("no limit was enough")


def has_nap(*paths):
    return any(stack.has("nap") for stack in Capture(*paths).stacks())


CHECKS = {
    "record": (["-o", "a.pvp"], lambda folder, _: has_nap(folder / "a.pvp")),
    "trace": (["-o", "a.pvp"], lambda folder, _: calls(Capture(folder / "a.pvp").report, "nap")),
    "top": ([], lambda _, result: ":nap:" in result.stdout),
    "agent": (
        ["--dir", ".", "--listen", ANY_PORT],
        lambda folder, _: has_nap(*capture_paths(folder)),
    ),
    "dump": ([], lambda _, result: ":<module>:" in result.stdout),
    "doctor": ([], lambda _, result: "GC measured" in result.stdout),
}


@pytest.mark.parametrize("verb", ["record", "trace", "top", "agent"])
def test_launching(verb, tmp_path):
    options, check = CHECKS[verb]
    sweep([verb, *options, *LAUNCH], check, tmp_path)


@pytest.mark.parametrize("verb", ["record", "trace", "top", "agent", "dump", "doctor"])
@pytest.mark.full_only
def test_attaching(verb, tmp_path):
    options, check = CHECKS[verb]
    duration = [] if verb in ("agent", "dump", "doctor") else ["-d", "500ms"]
    python = CONDA_314 if verb == "trace" else DEBIAN
    with Target([python.path, "-c", SERVE]) as target:
        sweep([verb, *options, *duration, "-p", target.pid], check, tmp_path)


FAMILY = """
import os, sys
for _ in range(int(sys.argv[1])):
    if not os.fork():
        break
else:
    print({}, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("options", [[], ["--native"]], ids=str)
def test_more_processes_than_descriptors_are_named_and_the_capture_is_saved(options, tmp_path):
    limit = 200 + 2 * os.sysconf("SC_NPROCESSORS_CONF")
    with Target([DEBIAN.path, "-c", FAMILY, limit // 2]) as target:
        arguments = ["record", *options, "-o", "a.pvp", "-d", "100ms", "-p", target.pid]
        result = run_limited(limit, arguments, tmp_path)
    capture = Capture(tmp_path / "a.pvp")
    notes = "\n".join(capture.report["notes"])

    assert result.returncode == 0 and not re.search(WRONG_CAUSES, result.stderr), result.stderr
    assert re.search("No Python frames: .*" + NAMES_LIMIT.format(limit), notes)
    assert bool(re.search("native frames .*" + NAMES_LIMIT.format(limit), notes)) == bool(options)
    assert len(capture.report["processes"]) == limit // 2 + 1


def test_a_low_soft_limit_is_no_obstacle(tmp_path):
    program = ["prlimit", "--nofile=8:", PITVIPER]
    run_pitviper("record", "-o", tmp_path / "a.pvp", *LAUNCH, program=program)

    assert has_nap(tmp_path / "a.pvp")
