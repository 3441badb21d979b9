"""The agent's routes, as Prometheus, go tool pprof and probes use them."""

import base64
import codecs
import os
import re
import select
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from harness import go_pprof
from harness.agent import ANY_PORT, Agent, captures, status_of
from harness.environment import DEBIAN, SANITIZED, WORKLOADS, Python
from harness.processes import Conversation, Target, until, workload
from harness.timing import about

TOKEN = "s3cret-t0ken"
BRIEF = "/debug/pprof/profile?seconds=0.01"
ODD_SERVICE = 'shop "eu"\\ é\n} 1\npitviper_healthy 0'


def basic(user_and_password):
    return "Basic " + base64.b64encode(user_and_password.encode()).decode()


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def test_metrics_agree_with_the_program_the_kernel_and_the_folder(bpf, tmp_path):
    options = ["--dir", tmp_path, "--interval", "200ms", "--listen", ANY_PORT]
    with (
        workload(DEBIAN, "rounds", env={"OTEL_SERVICE_NAME": "shop"}) as target,
        Agent("-p", target.pid, *options) as agent,
    ):
        truth = target.go()
        agent.await_growth("intervals_total")
        until(agent.metrics, lambda metrics: metrics.sum("captures_written_total") >= 4)
        cpu_before = cpu_seconds(agent.pid)
        metrics = agent.metrics()
        cpu_after, resident_kb = cpu_seconds(agent.pid), int(status_of(agent.pid)["VmRSS"][0])
        assert agent.get("/healthz").text == "ok\n"
        agent.stop()
    states = {
        labels["state"]: value
        for labels, value in metrics.find("thread_seconds_total", service="shop")
    }
    written = captures(tmp_path).paths[: int(metrics.sum("captures_written_total"))]

    assert states["cpu"] + states["gc"] == about(truth["cpu"], rel=0.02)
    assert truth["blocked"] - 0.01 < states["sleep"] <= truth["slept"]
    assert sum(states.values()) == approx(metrics.sum("recorded_seconds_total"), abs=0.005)
    assert metrics.sum("gc_pauses_total", service="shop") == truth["collections"]
    assert metrics.sum("gc_pause_seconds_total") >= 0.99 * states["gc"] > 0
    assert metrics.sum("capture_written_bytes_total") == sum(p.stat().st_size for p in written)
    assert metrics.sum("captures_kept") == len(written) >= 4
    assert cpu_before <= metrics.sum("cpu_seconds_total", half="recorder") <= cpu_after
    assert metrics.sum("resident_memory_bytes", half="recorder") == approx(resident_kb * 1024, 0.1)
    assert metrics.sum("healthy") == 1


def test_go_tool_pprof_gets_the_seconds_that_it_asks_for(bpf, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    options = ["--listen", ANY_PORT, "--token-file", tmp_path / "token", "--interval", "300ms"]
    with workload(DEBIAN, "rounds") as target, Agent("-p", target.pid, *options) as agent:
        url = agent.address.replace("//", f"//anyone:{TOKEN}@") + "/debug/pprof/profile?seconds=1"
        fetched = go_pprof.fetch(url, tmp_path)
    wall = go_pprof.top(fetched, "-sample_index=wall")

    tags = re.findall(
        r"^ (\w+): Total", go_pprof.pprof("-sample_index=wall", "-tags", fetched), re.M
    )
    assert {"host", "python_version", "service", "state"} <= set(tags)
    assert not {"pid", "tid", "thread", "cgroup"} & set(tags)
    assert "Type: cpu" in go_pprof.pprof("-top", fetched)
    assert 0.99 <= wall["protocol.py:await_go"][1] / 1e9 == about(1, abs=0.2)
    assert wall["protocol.py:await_go"][1] == sum(own for own, _ in wall.values())


@pytest.mark.untimed
def test_profiles_need_the_token_and_other_routes_do_not(bpf, tmp_path):
    (tmp_path / "token").write_bytes(codecs.BOM_UTF8 + f"\r\n {TOKEN} \r\n\r\n".encode())
    options = ["--listen", ANY_PORT, "--token-file", tmp_path / "token", "--interval", "100ms"]
    right = f"Bearer {TOKEN}"
    wrong = ["", "Bearer ", right[:-1], right + "x", right + "x" * 5000, TOKEN, basic(f"{TOKEN}:")]
    with (
        workload(DEBIAN, "rounds", env={"OTEL_SERVICE_NAME": ODD_SERVICE}) as target,
        Agent("-p", target.pid, *options, program=[SANITIZED]) as agent,
    ):
        assert agent.get(BRIEF).headers["WWW-Authenticate"].startswith("Basic")
        assert {agent.get(BRIEF, Authorization=shown).status for shown in wrong} == {401}
        for shown in (right, basic(f"anyone:{TOKEN}")):
            page = agent.get(BRIEF, Authorization=shown)
            assert (page.status, page.body[:2]) == (200, b"\x1f\x8b")
        for seconds in ("0", "-1", "301", "soon", ""):
            page = agent.get(f"/debug/pprof/profile?seconds={seconds}", Authorization=right)
            assert (page.status, page.text) == (400, "seconds takes a number above 0, up to 300.\n")
        assert agent.get("/livez").status == agent.get("/healthz", method="HEAD").status == 200
        assert agent.get("/metrics", method="POST").status == 405
        assert agent.get("/<b>").status == 404
        metrics = agent.await_growth("intervals_total")
        agent.stop()

    metrics.check_with_promtool()
    assert {labels["service"] for labels, _ in metrics.find("thread_seconds_total")} == {
        ODD_SERVICE.replace("\n", "\\x0a")
    }
    assert TOKEN not in agent.log + metrics.text
    assert "Sanitizer" not in agent.log


@pytest.mark.untimed
def test_without_a_token_a_port_serves_no_profile(bpf):
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, "--listen", ANY_PORT) as agent,
    ):
        page = agent.get(BRIEF, Authorization="Bearer ")

    assert page.status == 403
    assert "--token-file F, or with --no-auth" in page.text


@pytest.mark.untimed
def test_a_socket_is_private_and_serves_four_profiles_at_once(bpf, tmp_path):
    path = tmp_path / "http"
    with workload(DEBIAN, "rounds") as target, Agent("-p", target.pid, "--listen", path) as agent:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        connections = [agent.connect() for _ in range(5)]
        for connection in connections:
            connection.request("GET", "/debug/pprof/profile?seconds=300")
        (answered,) = select.select([c.sock for c in connections], [], [])[0]
        refusal = next(c for c in connections if c.sock is answered).getresponse()
        assert (refusal.status, refusal.read(10)) == (503, b"4 profiles")
        assert agent.get("/healthz").status == 200

        # Clients that leave give up their places.
        for connection in connections:
            connection.close()
        until(lambda: agent.get(BRIEF).status, lambda status: status == 200)
        agent.stop()
    assert not path.exists()


@pytest.mark.untimed
def test_a_recorder_that_hangs_is_not_alive(bpf):
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, "--listen", ANY_PORT) as agent,
    ):
        os.kill(agent.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, agent.pid, os.WSTOPPED)
        page = agent.get("/livez")
        os.kill(agent.pid, signal.SIGCONT)

        assert (page.status, agent.get("/livez").status) == (503, 200)
        assert "the recorder doesn't answer" in page.text


@pytest.mark.untimed
def test_an_agent_that_can_read_no_python_says_so_everywhere(bpf):
    script = f'read go; {Python("3.7").path} "$0"; {DEBIAN.path} "$0"; exit'
    command = ["--", "sh", "-c", script, WORKLOADS / "rounds.py"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {"OTEL_SERVICE_NAME": "old"}
    with Agent("--listen", ANY_PORT, "--interval", "100ms", *command, env=env, **options) as agent:
        empty = agent.get("/healthz")
        target = Conversation(agent.process)
        pid = target.go()["pid"]
        logged = agent.await_log("No Python frames")
        metrics = agent.await_growth("intervals_total", 3)
        unreadable = agent.get("/healthz")

        os.kill(pid, signal.SIGKILL)
        until(lambda: agent.get("/healthz").text, lambda text: text == "ok\n")
        assert agent.metrics().find("unread_process_info") == []
        agent.wait()
    ((labels, _),) = metrics.find("unread_process_info")

    metrics.check_with_promtool()
    assert (empty.status, unreadable.status, metrics.sum("healthy")) == (503, 503, 0)
    assert "no Python is running here" in empty.text
    assert (labels["pid"], labels["service"]) == (str(pid), "old")
    assert "3.7" in labels["reason"]
    assert labels["reason"] in logged
    assert labels["reason"] in unreadable.text
    assert (metrics.sum("python_processes"), metrics.sum("unread_processes")) == (0, 1)
    assert agent.log.count("No Python frames") == 1


@pytest.mark.untimed
def test_an_unreadable_child_that_was_there_first_is_logged(bpf):
    script = f'{Python("3.7").path} "$0" <&3 & {DEBIAN.path} "$0"'
    with Target(["sh", "-c", "exec 3<&0;" + script, WORKLOADS / "rounds.py"]) as target:
        target.receive()
        with Agent("-p", target.pid, "--listen", ANY_PORT) as agent:
            health = agent.get("/healthz")

    assert agent.log.count("No Python frames") == 1
    assert health.status == 200
    assert health.text.startswith("ok\nunread: ")
