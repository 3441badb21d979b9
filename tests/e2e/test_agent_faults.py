"""What the agent survives, and how little its network half may do."""

import os
import select
import signal
import socket
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from harness.agent import ANY_PORT, Agent, capture_paths, captures, status_of
from harness.capture import body_of, run_pitviper
from harness.environment import DEBIAN, PITVIPER, TIMEOUT_S
from harness.processes import preload, until, workload
from harness.pushing import DIRECT
from harness.pyroscope import Pyroscope
from harness.unprivileged import NOBODY, pitviper_after, pitviper_as_nobody

pytestmark = pytest.mark.untimed

FAST = ["--interval", "100ms"]
UNFINISHED = ".pitviper-unfinished"
TO_RECORD = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "sys_admin"]


@pytest.fixture
def target(bpf):
    with workload(DEBIAN, "rounds") as started:
        yield started


@pytest.fixture
def dead_server():
    """A port of the test's own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def awkward_disk(tmp_path):
    """Variables for the agent. Its writes hang while the file $STALL exists."""
    return {**preload("awkward_disk", tmp_path), "STALL": str(tmp_path / "stall")}


def kill_and_await_network_half(agent):
    network = os.pidfd_open(agent.network_pid)
    agent.stop(signal.SIGKILL, status=-signal.SIGKILL)
    assert select.select([network], [], [], TIMEOUT_S)[0]
    os.close(network)


def test_a_signal_saves_the_open_interval(target, tmp_path):
    with Agent("-p", target.pid, "--dir", tmp_path, "--interval", "1h") as agent:
        assert list(tmp_path.iterdir()) == []
        agent.stop()

    assert captures(tmp_path).thread(target.pid)["states"]["io_wait"] > 0


def test_kill_9_leaves_whole_captures_and_nothing_in_the_way(target, tmp_path):
    folder = tmp_path / "captures"
    options = ["-p", target.pid, "--dir", folder, *FAST, "--listen", tmp_path / "http"]
    with Agent(*options) as agent:
        closed = agent.await_growth("captures_written_total", 2).sum("captures_written_total")
        kill_and_await_network_half(agent)

    assert sorted(folder.iterdir()) == capture_paths(folder)
    assert len(capture_paths(folder)) >= closed
    assert captures(folder).report["total"] > 0
    with Agent(*options) as agent:
        assert agent.metrics().sum("captures_kept") >= closed


def test_a_write_cut_short_without_o_tmpfile_is_cleaned_up(target, tmp_path, awkward_disk):
    folder = tmp_path / "captures"
    with Agent("-p", target.pid, "--dir", folder, *FAST, env=awkward_disk) as agent:
        until(lambda: capture_paths(folder), bool)
        Path(awkward_disk["STALL"]).touch()
        until(lambda: hangs_in_write(agent), bool)
        agent.stop(signal.SIGKILL, status=-signal.SIGKILL)
    assert (folder / UNFINISHED).exists()
    assert captures(folder).report["total"] > 0

    with Agent("-p", target.pid, "--dir", folder, "--interval", "1h"):
        assert sorted(folder.iterdir()) == capture_paths(folder)


def hangs_in_write(agent):
    clock_nanosleep = "230"
    tasks = Path(f"/proc/{agent.pid}/task").iterdir()
    return any((task / "syscall").read_text().split()[0] == clock_nanosleep for task in tasks)


def test_a_disk_that_hangs_holds_up_nothing_else(target, tmp_path, awkward_disk):
    folder, stall = tmp_path / "captures", Path(awkward_disk["STALL"])
    stall.touch()
    options = ["--dir", folder, *FAST, "--listen", ANY_PORT]
    with Agent("-p", target.pid, *options, env=awkward_disk) as agent:
        metrics = agent.await_growth("captures_lost_total", 2, cause="disk_too_slow")
        health = agent.get("/healthz")
        stall.unlink()
        agent.await_log("captures are being written again")
        # The queue is still nearly full, so one slow write may rightly bring a new warning.
        log_until_recovery = agent.log
        agent.stop()

    assert metrics.sum("intervals_total") - metrics.sum("captures_lost_total") == 16
    assert (health.status, metrics.sum("captures_written_total")) == (503, 0)
    assert "is too slow" in health.text
    assert log_until_recovery.count("is too slow") == 1
    assert len(capture_paths(folder)) > 16


def test_an_incident_waits_for_a_disk_that_hangs_beside_a_full_queue(
    target, tmp_path, awkward_disk
):
    folder, stall = tmp_path / "captures", Path(awkward_disk["STALL"])
    stall.touch()
    options = ["--dir", folder, *FAST, "--listen", ANY_PORT]
    with Agent("-p", target.pid, *options, env=awkward_disk) as agent:
        agent.await_growth("captures_lost_total", cause="disk_too_slow")
        agent.process.send_signal(signal.SIGUSR1)
        agent.await_log("SIGUSR1 asked for a capture")
        agent.await_growth("intervals_total")
        assert list(folder.glob("incident-*")) == []
        stall.unlink()
        assert agent.await_incident().exists()


def test_a_write_that_hangs_shows_before_anything_is_lost(target, tmp_path, awkward_disk):
    stall = Path(awkward_disk["STALL"])
    stall.touch()
    options = ["--dir", tmp_path / "captures", "--interval", "500ms", "--listen", ANY_PORT]
    with Agent("-p", target.pid, *options, env=awkward_disk) as agent:
        health = until(lambda: agent.get("/healthz"), lambda page: page.status == 503)
        stall.unlink()
        until(agent.metrics, lambda metrics: metrics.sum("healthy"))
        agent.stop()

    assert "has been waiting for over 2" in health.text


def test_a_spool_that_hangs_holds_up_neither_the_push_nor_the_routes_nor_the_end(target, tmp_path):
    env = preload("hanging_spool", tmp_path) | DIRECT
    with Pyroscope() as server:
        options = ["--dir", tmp_path / "captures", *FAST, "--listen", ANY_PORT]
        with Agent("-p", target.pid, *options, "--push", server.url, env=env) as agent:
            agent.await_log("the spool hangs")
            server.start()
            metrics = agent.await_growth("push_sent_total", 5)
            assert agent.get("/livez").status == 200
            agent.stop()

    assert metrics.sum("network_restarts_total") == 0
    assert "did not finish in time" not in agent.log and "lost" not in agent.log


def test_a_capture_too_large_to_encode_counts_as_lost(target, tmp_path):
    options = ["--dir", tmp_path / "captures", *FAST, "--listen", ANY_PORT]
    with Agent("-p", target.pid, *options, env=preload("failing_compress", tmp_path)) as agent:
        metrics = agent.await_growth("captures_lost_total", cause="too_large")
        health = agent.get("/healthz")
        agent.stop(status=1)

    assert metrics.sum("captures_lost_total") == metrics.sum("intervals_total")
    assert health.status == 503 and "too large for a capture" in health.text


def test_a_full_disk_is_survived_logged_once_and_counted(target, tmp_path):
    full = f"mount -t tmpfs -o size=1m none {tmp_path} && fallocate -l 1m {tmp_path}/filler"
    options = ["--dir", tmp_path, *FAST, "--listen", ANY_PORT]
    with Agent("-p", target.pid, *options, program=pitviper_after(full)) as agent:
        folder = Path(f"/proc/{agent.pid}/root{tmp_path}")
        metrics = agent.await_growth("captures_lost_total", 3, cause="write_failed")
        health = agent.get("/healthz")
        assert [path.name for path in folder.iterdir()] == ["filler"]
        assert (health.status, agent.get("/livez").status) == (503, 200)
        assert "No space left on device. Free some space" in health.text
        assert metrics.sum("healthy") == metrics.sum("captures_written_total") == 0

        (folder / "filler").unlink()
        agent.await_log("captures are being written again")
        assert agent.get("/healthz").status == 200
        assert captures(folder).report["total"] > 0
        agent.stop()
    assert agent.log.count("No space left") == 1


@pytest.mark.parametrize("url", ["http://user:hush@{}", "http://{}/?key=hush"])
def test_a_dead_server_shows_and_its_secret_does_not(bpf, tmp_path, dead_server, url):
    options = ["--dir", tmp_path, *FAST, "--listen", ANY_PORT]
    options += ["--push", url.format(dead_server)]
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, *options) as agent,
    ):
        metrics = agent.await_growth("push_failures_total")
        health = agent.get("/healthz")
        agent.await_growth("captures_written_total")
        kill_and_await_network_half(agent)

    metrics.check_with_promtool()
    assert (health.status, metrics.sum("push_sent_total")) == (503, 0)
    assert "the latest push failed" in health.text
    assert metrics.sum("push_waiting_requests") > 0
    assert "hush" not in agent.log + metrics.text + str(captures(tmp_path).report)
    assert b"hush" not in body_of(capture_paths(tmp_path)[0])


def test_a_launched_command_gets_no_secret_and_no_descriptor(bpf, tmp_path, dead_server):
    script = "import os; print(os.listdir('/proc/self/fd'), os.environ.get('PITVIPER_PUSH_AUTH'))"
    options = ["--dir", tmp_path, "--listen", ANY_PORT, "--push", f"http://{dead_server}"]
    with Agent(
        *options,
        *["--", DEBIAN.path, "-uc", script],
        env={"PITVIPER_PUSH_AUTH": "hush"},
        stdout=subprocess.PIPE,
    ) as agent:
        assert agent.process.stdout.readline() == b"['0', '1', '2', '3'] None\n"


def as_root():
    return nullcontext({})


def as_root_without_setuid():
    kept = ",".join(["-all", *(f"+{name}" for name in TO_RECORD)])
    return nullcontext({"program": ["setpriv", f"--bounding-set={kept}", PITVIPER]})


def as_user():
    return pitviper_as_nobody(*TO_RECORD)


@pytest.mark.parametrize(
    ("start", "uid"), [(as_root, NOBODY), (as_root_without_setuid, 0), (as_user, NOBODY)]
)
def test_the_network_half_has_nothing_even_after_a_restart(target, start, uid):
    with (
        start() as options,
        Agent("-p", target.pid, *FAST, "--listen", ANY_PORT, **options) as agent,
    ):
        first = agent.network_pid
        intervals = agent.await_growth("intervals_total").sum("intervals_total")
        assert_has_nothing(first, uid)
        os.kill(first, signal.SIGKILL)
        agent.await_log("the network half was ended by signal 9")
        agent.await_log("the network half is running again")
        assert_has_nothing(agent.network_pid, uid)
        metrics = agent.metrics()
        kill_and_await_network_half(agent)

    assert metrics.sum("network_restarts_total") == 1
    assert metrics.sum("intervals_total") >= intervals
    assert agent.log.count("is still user 0") == (uid == 0)


def assert_has_nothing(pid, uid):
    status, folder = status_of(pid), Path(f"/proc/{pid}")
    descriptors = {fd.name: open_file(fd) for fd in (folder / "fd").iterdir()}
    kinds = {name.split(":[")[0] for fd, name in descriptors.items() if name and fd != "2"}

    assert status["Uid"] == status["Gid"] == [str(uid)] * 4
    assert uid == 0 or status["Groups"] == []
    assert {int(status[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {0}
    assert status["NoNewPrivs"] == ["1"]
    assert os.getsid(pid) == pid
    assert kinds == {"/dev/null", "socket", "anon_inode"}
    assert "bpf-map" not in (folder / "maps").read_text()


def open_file(link):
    """None for a connection that has closed meanwhile."""
    try:
        return os.readlink(link)
    except FileNotFoundError:
        return None


def test_a_stopped_network_half_holds_up_no_capture(target, tmp_path, dead_server):
    options = ["--dir", tmp_path, *FAST, "--push", f"http://{dead_server}"]
    with Agent("-p", target.pid, *options) as agent:
        os.kill(agent.network_pid, signal.SIGSTOP)
        until(lambda: len(capture_paths(tmp_path)), lambda count: count >= 5)
        kill_and_await_network_half(agent)


def test_the_network_command_is_not_for_users():
    assert "only for the agent" in run_pitviper("agent-network", status=1).stderr
