"""How --requests gets into a running server, and leaves it as it was."""

import signal
import subprocess

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, EVERY, on
from harness.marked_servers import enterable_env, request_counts
from harness.obedient import assert_alive_and_silent, has_hook_library, obedient, order
from harness.processes import Recording, until
from harness.tracing import Tracing, calls, calls_of_hook
from harness.web import GUNICORN, OLDER, RECENT, call, serving, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]
NAPS = ["GET /nap?ms=1"] * 5
TEST = "from _pytest import runner; import types; item = types.SimpleNamespace(nodeid='one')"


def tail_site(python, env):
    return serving([python.path, *GUNICORN, "tail_site:wsgi"], env)


def marking(path, target, *options):
    return Recording(path, "--requests", "-p", target.pid, *options)


def is_wrapped(server):
    return call(server.port, ["GET /changes"]) == [b"wrapped"]


@pytest.mark.parametrize("python", [OLDER, CONDA_314], ids=str)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_running_server_is_entered_left_and_entered_again(python, ending, tmp_path):
    env = site_env(python) if python.minor >= 14 else enterable_env(python)
    with tail_site(python, env) as server:
        assert not is_wrapped(server)
        with marking(tmp_path / "first.pvp", server) as first:
            until(lambda: is_wrapped(server))
            first.stop(ending, status=0 if ending == signal.SIGINT else -ending)
        until(lambda: not is_wrapped(server))
        with marking(tmp_path / "second.pvp", server) as second:
            until(lambda: is_wrapped(server))
            call(server.port, NAPS)
            assert request_counts(second.stop())["GET /nap"] == len(NAPS)


def test_two_recordings_and_a_trace_share_a_server(tmp_path):
    with tail_site(RECENT, enterable_env(RECENT)) as server:
        is_wrapped(server)
        with marking(tmp_path / "long.pvp", server) as long:
            until(lambda: is_wrapped(server))
            with marking(tmp_path / "brief.pvp", server) as brief:
                call(server.port, NAPS)
                assert request_counts(brief.stop()) == {"GET /nap": len(NAPS)}
            with Tracing(tmp_path / "trace.pvp", "-p", server.pid, "-d", "10m") as tracing:
                call(server.port, NAPS)
                assert calls(tracing.stop().report, "nap") == len(NAPS)
            assert request_counts(long.stop())["GET /nap"] == 2 * len(NAPS)


def test_a_server_that_the_hook_cant_enter_is_refused_and_left_alone(tmp_path):
    with tail_site(RECENT, site_env(RECENT)) as server:
        is_wrapped(server)
        options = ["--requests", "-p", server.pid, "-o", tmp_path / "a.pvp"]
        message = run_pitviper("record", *options, status=1).stderr

        assert "can't count requests" in message and "'import pitviper'" in message
        assert not is_wrapped(server) and not (tmp_path / "a.pvp").exists()


def test_a_process_that_serves_without_the_hook_is_named(tmp_path):
    with obedient(CONDA_314) as entered, tail_site(RECENT, site_env(RECENT)) as server:
        is_wrapped(server)
        with marking(tmp_path / "a.pvp", entered, "-p", server.pid) as recording:
            # Only a stack shows that it serves, and a brief request may get none.
            call(server.port, ["GET /nap?ms=300"])
            report = recording.stop().report

    assert "requests" in report["estimated"]
    assert [note for note in report["notes"] if note.startswith("Requests are not counted")]


def await_wrapped_runner(target):
    until(lambda: order(target, "result = hasattr(runner.runtestprotocol, '__wrapped__')"))


def make_runner(folder):
    """In place of pytest's, so that a test needs no system call."""
    (folder / "_pytest").mkdir()
    (folder / "_pytest/__init__.py").touch()
    (folder / "_pytest/runner.py").write_text(
        "def runtestprotocol(item, /, log=True, *more, nextitem=None, **rest):\n"
        "    return [log, more, nextitem, rest]\n"
    )
    return f"sys.path.insert(0, {str(folder)!r}); {TEST}"


@on(EVERY)
@pytest.mark.every_python
def test_it_takes_only_the_calls_that_are_checked_and_passes_arguments_on(python, tmp_path):
    use = (
        "result = runner.runtestprotocol(item), runner.runtestprotocol(item, 1, 2, nextitem=3, a=4)"
    )
    with obedient(python) as target:
        order(target, make_runner(tmp_path))
        wanted = order(target, use)
        order(target, f"sandbox.allow_only('kill', {calls_of_hook(python)!r})")
        with marking(tmp_path / "a.pvp", target) as recording:
            await_wrapped_runner(target)
            assert order(target, use) == wanted
            assert request_counts(recording.stop()) == {"one": 2}
        assert order(target, use) == wanted
        assert_alive_and_silent(target)


def test_a_stopped_recorder_holds_nothing_up_and_counts_its_loss(tmp_path):
    with obedient(DEBIAN) as target, marking(tmp_path / "a.pvp", target) as recording:
        until(lambda: has_hook_library(target.pid))
        order(target, make_runner(tmp_path))
        await_wrapped_runner(target)
        recording.process.send_signal(signal.SIGSTOP)
        order(target, "for _ in range(50_000): runner.runtestprotocol(item)")
        recording.process.send_signal(signal.SIGCONT)
        capture = recording.stop()

    lost_count = capture.report["lost"]["request_marks_lost"]
    assert request_counts(capture)["one"] == 50_000 - (lost_count + 1) // 2
    assert "requests" in capture.report["estimated"]


def test_a_request_whose_process_is_killed_is_listed_and_not_counted(tmp_path):
    (tmp_path / "test_dies.py").write_text(
        "import os, time\ndef test_it(): time.sleep(0.2); os.abort()"
    )
    command = [RECENT.path, "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:faulthandler"]
    pipes = {"stdout": subprocess.DEVNULL, "env": site_env(RECENT), "cwd": tmp_path}
    with Recording(tmp_path / "a.pvp", "--requests", "--", *command, **pipes) as recording:
        capture = recording.wait(128 + signal.SIGABRT)
    (request,) = capture.view("--slowest", 2)["slowest"]

    assert (request["endpoint"], request["ongoing"]) == ("test_dies.py::test_it", True)
    assert request["states"]["sleep"] >= 0.19e9 and request_counts(capture) == {}
