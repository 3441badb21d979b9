"""The wheel in a fresh virtualenv, and its plugin for pytest. tests/ports has the slower checks."""

import os
import re
import signal
import zipfile

import pytest

from harness.capture import Capture
from harness.environment import DEBIAN, Python, on
from harness.installed import (
    HIDE_CHECKOUT,
    do_the_main_job,
    in_namespace,
    run,
    wheel_for,
)

pytestmark = [pytest.mark.untimed, pytest.mark.xdist_group("wheel")]

TESTS = """
import sys, time

def test_naps():
    time.sleep(0.5)

def test_fails():
    assert "pitviper" in sys.modules
"""
CONFTEST = 'open("conftest.log", "a").write("read\\n")'

FIND_PIP = """
import ensurepip, pathlib, sysconfig
folder = sysconfig.get_config_var("WHEEL_PKG_DIR") or ensurepip.__path__[0]
print(max(pathlib.Path(folder).rglob("pip-*.whl")))
"""


def virtualenv_with(wheel, folder, python, *options):
    """Returns its bin folder. pip runs from its own wheel, since to install pip takes seconds."""
    run(python.path, "-m", "venv", "--without-pip", *options, folder)
    pip = run(python.path, "-c", FIND_PIP).stdout.strip()
    run(folder / "bin/python", f"{pip}/pip", "install", "--quiet", "--no-index", wheel)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel():
    return wheel_for(os.uname().machine)


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """With Debian's pytest."""
    folder = tmp_path_factory.mktemp("venv")
    return virtualenv_with(wheel, folder, DEBIAN, "--system-site-packages")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "test_job.py").write_text(TESTS)
    (tmp_path / "conftest.py").write_text(CONFTEST)
    return tmp_path


def test_the_wheel_does_the_main_job(programs, tmp_path, bpf):
    do_the_main_job(in_namespace(HIDE_CHECKOUT, then=[programs / "pitviper"]), tmp_path)


@on([Python("3.8"), Python("3.15")])
def test_the_module_runs_the_program_that_came_with_it(python, wheel, tmp_path, bpf):
    programs = virtualenv_with(wheel, tmp_path / "venv", python)
    job = ["/bin/sh", "-c", "grep SigIgn /proc/self/status; exit 7"]
    record = [programs / "python", "-m", "pitviper", "record", "--", *job]

    result = run(*record, cwd=tmp_path, env={"PATH": "/usr/bin"}, status=7)

    assert not int(result.stdout.split()[1], 16) >> (signal.SIGPIPE - 1) & 1


def test_type_checkers_read_the_module(programs, tmp_path):
    (tmp_path / "user.py").write_text("import pitviper\npitviper.region(5)\n")
    mypy = [DEBIAN.path, "-m", "mypy", "--python-executable", programs / "python", "user.py"]

    assert 'expected "str"' in run(*mypy, cwd=tmp_path, status=1).stdout


def test_the_wheel_has_its_libraries_notices_and_no_licence_of_its_own(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {os.path.basename(name): archive.read(name) for name in archive.namelist()}
    notices = files["THIRD-PARTY-NOTICES"].decode()
    titles = set(re.findall(r"^(\S+).*\n===", notices, re.M))
    referred_to = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notices)

    assert {"glibc", "elfutils", "libbpf", "curl", "openssl", "libmicrohttpd"} <= titles
    assert referred_to and set(referred_to) <= titles
    assert not re.search(rb"^License", files["METADATA"], re.M)


@pytest.mark.parametrize("options", [[], ["-n", "2"]], ids=["alone", "with xdist"])
def test_the_plugin_prints_the_slowest_test_with_its_cause(programs, project, bpf, options):
    pytest_run = [programs / "python", "-m", "pytest", "--pitviper", *options]

    output = run(*pytest_run, cwd=project, status=1).stdout

    assert output.count("1 failed, 1 passed") == 1
    assert re.search(r"test_job.py::test_naps +sleep 5\d\d ms at test_job.py:5", output)
    assert any(
        stack.has("test_naps") for stack in Capture(project / "pitviper-pytest.pvp").stacks()
    )
    assert options or (project / "conftest.log").read_text() == "read\n"


def test_a_run_with_tests_replaces_the_capture_and_one_without_leaves_it(programs, project, bpf):
    def pytest_run(*options, status):
        command = [programs / "python", "-m", "pytest", "--pitviper", *options]
        output = run(*command, cwd=project, status=status).stdout
        assert [path.name for path in project.glob("*.pvp")] == ["pitviper-pytest.pvp"]
        return "Slowest tests" in output, (project / "pitviper-pytest.pvp").read_bytes()

    _, first = pytest_run("-k", "naps", status=0)
    is_reported, second = pytest_run(status=1)

    assert is_reported and second != first
    assert pytest_run("--collect-only", status=0) == (False, second)
    assert pytest_run("-k", "nothing", status=5) == (False, second)


def test_the_plugins_errors_are_not_taken_for_failed_tests(programs, project):
    command = [programs / "python", "-m", "pytest", "--pitviper"]
    unprivileged = ["setpriv", "--bounding-set=-all", *command]

    refusal = run(*command, "--pitviper-output=test_job.py", cwd=project, status=4).stderr

    assert "is not a capture. Change --pitviper-output." in refusal
    assert "could not record the tests" in run(*unprivileged, cwd=project, status=4).stderr
    assert (project / "test_job.py").read_text() == TESTS


def test_the_plugin_can_be_asked_for_in_the_configuration(programs, project, bpf):
    (project / "pytest.ini").write_text(
        "[pytest]\naddopts = --pitviper --pitviper-output run.pvp\n"
    )

    output = run(programs / "python", "-m", "pytest", "-k", "naps", cwd=project).stdout

    assert output.count("1 passed") == 1
    assert Capture(project / "run.pvp").report["total"]


def test_the_plugin_does_nothing_unless_asked(programs, project):
    output = run(programs / "python", "-m", "pytest", cwd=project, status=1).stdout

    assert re.search(r"^plugins: .*pitviper-", output, re.M)
    assert "1 failed, 1 passed" in output
    assert not list(project.glob("*.pvp"))
