"""Native frames in real wheels from PyPI, and a program that Nuitka has compiled."""

import re

import pytest

from harness.capture import seconds
from harness.environment import DEPS, WORKLOADS
from harness.installed import JOB, run
from harness.processes import Target, record_command, record_one_round

PYPI_PYTHON = DEPS / "pypi" / "bin" / "python"


@pytest.fixture(scope="module")
def wheel_stacks(tmp_path_factory, bpf):
    with Target([PYPI_PYTHON, WORKLOADS / "native_wheels.py"]) as target:
        folder = tmp_path_factory.mktemp("wheels")
        capture, _ = record_one_round(folder, target, "--native", "-F", 499)
    return capture.stacks("--clock", "cpu")


@pytest.mark.parametrize(
    ("job", "library"),
    [("in_numpy", "_multiarray_umath"), ("in_lxml", "etree"), ("in_orjson", "orjson")],
)
def test_a_wheels_frames_lie_between_its_caller_and_its_callback(wheel_stacks, job, library):
    called_back = [stack for stack in wheel_stacks if stack.has(job) and stack.has("called_back")]
    in_order = re.compile(rf":{job}:\d+;(.*;)?[^;]*{library}[^;]*\.so.*:called_back:")

    assert seconds(called_back) > 0.2
    assert seconds(s for s in called_back if not in_order.search(";".join(s.frames))) == 0


def test_a_nuitka_program_has_its_functions_and_no_lines(tmp_path, bpf):
    # Nuitka would work out a constant sum as it compiles.
    (tmp_path / "job.py").write_text(
        JOB.replace("range(20000)", "range(int(time.time() > 0) * 20000)")
    )
    options = ["--quiet", "--static-libpython=yes", "--lto=no"]
    run(PYPI_PYTHON, "-m", "nuitka", *options, "job.py", cwd=tmp_path, timeout=600)
    capture, _ = record_command(tmp_path, [tmp_path / "job.bin"])
    stacks = {stack.frames for stack in capture.stacks()}

    assert ("job.py:<module>:0", "job.py:compute:0", "job.py:step:0") in stacks
    assert ("job.py:<module>:0", "job.py:rest:0", "<sleep>") in stacks
