"""On every interpreter, stacks are what Python itself says they are."""

import itertools
import subprocess

import pytest

from harness.environment import (
    DEBIAN,
    EVERY,
    IS_FULL,
    ROOT,
    TIMEOUT_S,
    TOOLS,
    Python,
    clean_env,
    on,
)
from harness.expectations import dump, threads_by_name
from harness.processes import record_one_round, record_workload, workload, workload_command


def as_traceback(file, qualified_name, line):
    return [file, qualified_name.rsplit(".", 1)[-1], int(line)]


@pytest.mark.usefixtures("bpf")
@on(EVERY)
@pytest.mark.untimed
@pytest.mark.every_python
def test_stacks_equal_extract_stack_on_and_off_cpu(python, tmp_path):
    with workload(python, "known_places") as target:
        capture, truth = record_one_round(tmp_path, target, "-F", 999)
        (process,) = dump(target.pid)
    dumped = threads_by_name(process)

    assert len(truth) == 11
    for state, ending in [("cpu", 0), ("sleep", 1), ("lock_wait", 1)]:
        in_state = capture.stacks("--paths", "--state", state)
        for name, expected in truth.items():
            stacks = [
                [as_traceback(*frame.rsplit(":", 2)) for frame in stack.frames[: -ending or None]]
                for stack in in_state
                if stack.tid == capture.thread(name)["tid"]
                and stack.frames[-1 - ending].endswith(f":stop_here:{expected[-1][2]}")
            ]
            assert stacks == [expected], (name, state)
    for name, expected in truth.items():
        frames = dumped[name]["stack"]
        assert [as_traceback(f["file"], f["name"], f["line"]) for f in frames] == expected, name


@pytest.mark.usefixtures("bpf")
@on(EVERY)
def test_samples_amid_calls_and_returns_have_no_phantom_frames(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "busy_calls", hz=4999)
    real = {tuple(edge) for edge in truth["edges"]}
    seen = set()
    callers = ("<module>", "run_round", "work")

    for stack in capture.stacks("--state", "cpu"):
        if stack.has("churn") and not stack.is_wake_up:
            depth = stack.names.index("churn")
            if stack.names[0] == "<unknown>":
                # The kernel may page a frame out. That loses the outer ones, and must be counted.
                assert capture.report["lost"]["unreadable_memory"]
                assert stack.names[1:depth] == callers[len(callers) + 1 - depth :]
            else:
                assert stack.names[:depth] == callers
            seen.update(itertools.pairwise(stack.names[depth:]))
    assert seen <= real
    assert len(seen) > 0.6 * len(real)
    assert capture.function("churn")["cpu_total"] > 0.99 * capture.report["states"]["cpu"]
    assert capture.lost_share < 0.01


# The builds of one version share their compiler and their library. There are three formats.
@on([Python(f"3.{minor}") for minor in (range(8, 16) if IS_FULL else (9, 10, 14))])
def test_line_tables_agree_over_the_whole_standard_library(python):
    options = {"env": clean_env(), "timeout": TIMEOUT_S}
    tables = subprocess.check_output(workload_command(python, "line_tables"), **options)
    checker = [TOOLS / "check_line_tables", str(python.minor)]
    agreed, differed = map(int, subprocess.check_output(checker, input=tables, **options).split())

    assert agreed > 200_000
    assert differed == 0


@on(EVERY)
@pytest.mark.every_python
def test_the_layouts_are_what_the_headers_give(python):
    generator = [DEBIAN.path, "-B", ROOT / "scripts/generate_layout.py", "--arch", "x86_64"]

    assert subprocess.run([*generator, "--check", python.include_dir], check=False).returncode == 0
