"""pitviper capture, and the agent's control socket."""

import os
import signal
import socket
import stat
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest

from harness.agent import Agent
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, PITVIPER, TIMEOUT_S, new_socket_path
from harness.processes import Child, read_line, workload
from harness.unprivileged import NOBODY, pitviper_as_nobody

# The group keeps these tests on one worker, which then starts the shared agent once.
pytestmark = [
    pytest.mark.usefixtures("bpf"),
    pytest.mark.untimed,
    pytest.mark.xdist_group("capture_command"),
]

MAGIC = b"pvp-ctl1"
ALL = 2**64 - 1
NO_SOCKET_GIVEN = {"PITVIPER_SOCKET": "", "XDG_RUNTIME_DIR": ""}
AGENT_CAPABILITIES = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "sys_admin"]


@pytest.fixture(scope="module")
def target(bpf):
    with workload(DEBIAN, "crashing_children") as started:
        yield started


@pytest.fixture(scope="module")
def agent(target):
    """It is a flight recorder and nothing else."""
    with Agent("-p", target.pid, "--label", "zone=a") as started:
        yield started
        started.stop()
    assert not os.path.exists(started.socket_path)


def capture(agent, *arguments, **options):
    return run_pitviper("capture", "--socket", agent.socket_path, *arguments, **options)


@contextmanager
def waiting_capture(agent, path):
    command = [PITVIPER, "capture", "--socket", agent.socket_path, "--next", "50s", "-o", path]
    with Child(command, stderr=subprocess.PIPE) as client:
        assert "waiting for the next 50.00 s" in read_line(client.process.stderr)
        yield client.process


def finish(process, status=0):
    messages = process.communicate(timeout=TIMEOUT_S)[1].decode()
    assert process.returncode == status, messages
    return messages


def connect(agent, message=b""):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(TIMEOUT_S)
    client.connect(agent.socket_path)
    if message:
        client.sendall(message)
    return client


def request(last_ns, next_ns):
    return MAGIC + struct.pack("QQ", last_ns, next_ns)


def remark(client):
    """Of the next reply."""
    return client.recv(32 + 1024)[32:].rstrip(b"\0").decode()


def test_it_saves_what_happened_before_it_was_run(agent, target, tmp_path):
    child = target.go()["child"]
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}

    result = run_pitviper(
        "capture", cwd=tmp_path, env={"PITVIPER_SOCKET": agent.socket_path, **sudo}
    )

    (path,) = tmp_path.glob("pitviper-*-*.pvp")
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (0o600, NOBODY)
    assert any(s.tid == child and s.has("last_words") for s in Capture(path).stacks())
    assert {process["labels"]["zone"] for process in Capture(path).report["processes"]} == {"a"}
    assert "warning" not in result.stderr


def test_last_and_next_set_its_length(agent, target, tmp_path):
    target.go()
    with (tmp_path / "a.pvp").open("wb") as out:
        capture(agent, "--last", "30ms", "--next", "100ms", "-o", "-", stdout=out)

    states = Capture(tmp_path / "a.pvp").states(target.pid)
    assert sum(states.values()) == pytest.approx(0.13, abs=0.002)


def test_it_says_when_there_is_less_than_it_asked_for(agent, tmp_path):
    result = capture(agent, "--last", "1h", "-o", tmp_path / "a.pvp")

    assert "of the last 3600" in result.stderr and "the agent had run no longer" in result.stderr


@pytest.mark.parametrize("times", [["--next", "61s"], ["--last", "55s", "--next", "10s"]])
def test_more_than_the_history_can_hold_is_refused(agent, tmp_path, times):
    result = capture(agent, *times, cwd=tmp_path, status=1)

    assert "longer than the agent's history of 60.00 s" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_saves_what_there_is(agent, target, tmp_path):
    with waiting_capture(agent, tmp_path / "a.pvp") as client:
        child = target.go()["child"]
        client.send_signal(signal.SIGINT)
        assert "it was ended after" in finish(client)

    assert Capture(tmp_path / "a.pvp").thread(child)


def test_an_agent_that_stops_hands_over_what_there_is(target, tmp_path):
    with Agent("-p", target.pid) as own, waiting_capture(own, tmp_path / "a.pvp") as client:
        child = target.go()["child"]
        own.stop()
        assert "it was ended after" in finish(client)

    assert Capture(tmp_path / "a.pvp").thread(child)


def test_a_killed_agent_leaves_no_file_and_a_socket_that_the_next_takes(target, tmp_path):
    with Agent("-p", target.pid) as own, waiting_capture(own, tmp_path / "a.pvp") as client:
        own.stop(signal.SIGKILL, status=-signal.SIGKILL)
        assert "the agent hung up" in finish(client, status=1)

    assert "sudo pitviper agent --all" in capture(own, cwd=tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == []
    options = ["--socket", own.socket_path, "--dir", tmp_path, "--history", "0"]
    with Agent("-p", target.pid, *options):
        assert "keeps no history" in capture(own, cwd=tmp_path, status=1).stderr


def test_only_the_owner_is_served_whatever_the_files_mode(agent):
    assert stat.S_IMODE(os.stat(agent.socket_path).st_mode) == 0o600
    with pitviper_as_nobody() as nobody:
        assert "Permission denied" in capture(agent, "-o", "-", status=1, **nobody).stderr
    with pitviper_as_nobody("dac_override") as nobody:
        result = capture(agent, "-o", "-", status=1, **nobody)

    assert "the agent serves only its own user and root" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "doesn't know this request"),
        (b"pvp-ctl2" + bytes(16), "doesn't know this request"),
        (request(0, 0), "no time was asked for"),
        (request(ALL, ALL), "longer than the agent's history"),
        (request(ALL - 1, 2), "longer than the agent's history"),
        (MAGIC, "no request came in time"),
    ],
    ids=["http", "version", "nothing", "huge", "wrapping", "unfinished"],
)
def test_a_bad_request_is_refused(agent, message, words):
    with connect(agent, message) as client:
        assert words in remark(client)


def test_silent_clients_keep_nobody_out_and_waiting_ones_are_bounded(agent, tmp_path):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(connect(agent))
        capture(agent, "-o", tmp_path / "a.pvp")
        for _ in range(8):
            assert remark(stack.enter_context(connect(agent, request(0, 50 * 10**9)))) == ""
        assert "too many clients" in capture(agent, cwd=tmp_path, status=1).stderr

    capture(agent, "-o", tmp_path / "a.pvp")


@pytest.mark.parametrize(
    "answer",
    [b"HTTP/1.1 400 Bad Request\r\n\r\n", MAGIC + struct.pack("QQQ", 1, 2**40, 0) + b"x" * 1024],
    ids=["http", "huge"],
)
def test_another_server_is_not_taken_for_an_agent(tmp_path, answer):
    def serve():
        with server.accept()[0] as client:
            client.sendall(answer)

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := str(new_socket_path()))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        result = run_pitviper("capture", "--socket", path, cwd=tmp_path, status=1)

    assert "no agent of this release" in result.stderr
    assert list(tmp_path.iterdir()) == []


@contextmanager
def private_run(setup="true"):
    """Gives what to put before a command, to run it where /run is a new, empty folder."""
    script = f"mount -t tmpfs -o mode=755 run /run && {setup} && echo ready && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Child(["unshare", "--mount", "sh", "-c", script], **pipes) as holder:
        assert read_line(holder.process.stdout) == "ready\n"
        yield ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]


def test_the_default_socket_is_found_and_a_second_agent_does_without(target, tmp_path):
    with private_run() as enter:
        inside = {"program": [*enter, PITVIPER], "env": NO_SOCKET_GIVEN}
        ask = ["capture", "-o", tmp_path / "a.pvp"]
        assert "sudo pitviper agent --all\n" in run_pitviper(*ask, status=1, **inside).stderr
        with Agent("-p", target.pid, **inside) as first:
            with Agent("-p", target.pid, "--dir", tmp_path / "second", **inside) as second:
                second.stop()
            useless = run_pitviper("agent", "-p", target.pid, status=1, **inside)
            run_pitviper(*ask, **inside)

    assert first.socket_path == "/run/pitviper/agent.sock"
    assert "warning: 'pitviper capture' won't reach this agent" in second.log
    assert "Address already in use" in useless.stderr


def test_the_second_agent_takes_over_the_socket(target, tmp_path):
    with private_run() as enter:
        inside = {"program": [*enter, PITVIPER], "env": NO_SOCKET_GIVEN}
        options = ["-p", target.pid, "--dir", tmp_path / "second", "--interval", "100ms"]
        with Agent("-p", target.pid, **inside) as first, Agent(*options, **inside) as second:
            first.stop()
            second.await_log("for 'pitviper capture', at /run/pitviper/agent.sock")
            run_pitviper("capture", "-o", tmp_path / "a.pvp", **inside)

    assert Capture(tmp_path / "a.pvp").report["processes"][0]["pid"] == target.pid


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("mount -o remount,ro /run", "Read-only file system"),
        ("mkdir -m 777 /run/pitviper", "only this user can write to"),
        (f"install -d -o {NOBODY} /run/pitviper", "only this user can write to"),
        ("mkdir /run/other && ln -s other /run/pitviper", "only this user can write to"),
    ],
    ids=["read-only", "open", "foreign", "link"],
)
def test_an_unfit_default_folder_is_a_warning(target, tmp_path, setup, words):
    with private_run(setup) as enter:
        inside = {"program": [*enter, PITVIPER], "env": NO_SOCKET_GIVEN}
        with Agent("-p", target.pid, "--dir", tmp_path, **inside) as own:
            assert own.socket_path is None and words in own.log


@pytest.mark.parametrize("folder", ["/run/pitviper", "/run/user"], ids=["service", "login"])
def test_an_agent_that_is_not_root_is_found(target, tmp_path, folder):
    env = {**NO_SOCKET_GIVEN, "XDG_RUNTIME_DIR": "/run/user"}
    with (
        private_run(f"install -d -o {NOBODY} {folder}") as enter,
        pitviper_as_nobody(*AGENT_CAPABILITIES) as nobody,
    ):
        nobody["program"][:0] = enter
        as_root = {"program": [*enter, PITVIPER], "env": env, "text": False}
        with Agent("-p", target.pid, env=env, **nobody) as own:
            assert own.socket_path.startswith(folder)
            assert run_pitviper("capture", "-o", "-", env=env, text=False, **nobody).stdout
            # Root trusts another user only in a folder that root must have made for them.
            result = run_pitviper("capture", "-o", "-", status=folder == "/run/user", **as_root)

    assert (b"won't use" in result.stderr) == (folder == "/run/user")
