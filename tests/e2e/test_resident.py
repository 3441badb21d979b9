"""Resident memory in every recording, and the rss rule."""

import json
import re
from pathlib import Path

import pytest

from harness.agent import ANY_PORT, Agent
from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN
from harness.incidents import armed_agent, incident_captures, order
from harness.processes import Recording, Target, record_command, until, workload, workload_command
from harness.scopes import own_memory_cgroup

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]
MB = 1_000_000
LIMIT = 200 << 20


def resident_bytes(target):
    """smaps counts the pages anew, where pitviper takes the kernel's running sums."""
    text = Path(f"/proc/{target.pid}/smaps_rollup").read_text()
    return pytest.approx(int(re.search(r"Rss: +(\d+)", text)[1]) * 1024, abs=MB)


def limit_memory(cgroup, target):
    cgroup.set_limit(LIMIT)
    (cgroup.folder / "cgroup.procs").write_text(str(target.pid))


def test_the_start_the_end_and_a_peak_between_two_readings(tmp_path):
    with workload(DEBIAN, "allocations") as target:
        start = resident_bytes(target)
        with Recording(tmp_path / "a.pvp", "--timeline", "-p", target.pid) as recording:
            order(target, "leak")
            capture = recording.stop()
        end = resident_bytes(target)
    memory = capture.report["processes"][0]["memory"]
    events = json.loads(run_pitviper("export", *capture.paths, "-f", "chrome", "-o", "-").stdout)
    *_, counter = (event for event in events["traceEvents"] if event["ph"] == "C")

    assert (memory["start"], memory["end"]) == (start, end)
    assert memory["anonymous"] + memory["file"] + memory["shared"] == memory["end"]
    assert memory["peak"] - memory["start"] == pytest.approx(301 * MB, rel=0.02)
    assert sum(counter["args"].values()) == memory["end"]
    assert "Resident memory" in capture.text() and "steadily" not in capture.text()


def test_a_peak_just_before_the_exit(tmp_path):
    command = workload_command(DEBIAN, "allocations", "spike_and_exit")
    capture, result = record_command(tmp_path, command)
    truth = json.loads(result.stdout.splitlines()[0])

    assert truth["peak"] > 200 * MB
    assert capture.report["processes"][0]["memory"]["peak"] == pytest.approx(truth["peak"], abs=MB)


def test_the_peak_of_the_program_before_an_exec_is_not_the_next_ones(tmp_path):
    script = 'import os, sys; b"x" * 200_000_000; os.execv(sys.executable, sys.argv[1:])'
    small = workload_command(DEBIAN, "allocations")
    with (
        Target([DEBIAN.path, "-c", script, *small]) as target,
        Recording(tmp_path / "a.pvp", "-p", target.pid) as recording,
    ):
        target.process.stdin.close()
        memory = recording.wait().report["processes"][0]["memory"]

    assert memory["start"] <= memory["peak"] < 50 * MB


def test_steady_growth_is_on_the_first_screen(tmp_path):
    with workload(CONDA_314, "climb", 5 * MB, 1000 * MB) as target:
        target.send()
        with Recording(tmp_path / "a.pvp", "-d", "4s", "-p", target.pid) as recording:
            first_lines = recording.wait().text().splitlines()[:25]

    assert any(f"Process {target.pid} grew steadily" in line for line in first_lines)


def test_top_and_the_metrics():
    with own_memory_cgroup() as cgroup, workload(DEBIAN, "allocations") as target:
        limit_memory(cgroup, target)
        order(target, "keep_40")
        top = run_pitviper("top", "-d", "200ms", "-p", target.pid).stdout
        with Agent("-p", target.pid, "--interval", "1s", "--listen", "127.0.0.1:0") as agent:
            agent.await_growth("intervals_total")
            metrics = agent.metrics()
        truth = resident_bytes(target)

    assert float(re.search(rf"{target.pid} .* ([\d.]+) MiB", top)[1]) * (1 << 20) == truth
    assert (metrics.sum("resident_bytes"), metrics.sum("memory_limit_bytes")) == (truth, LIMIT)
    metrics.check_with_promtool()


def test_a_census_before_the_kill_and_the_climb_after_it(tmp_path):
    options = ["--listen", ANY_PORT, "--interval", "500ms"]
    with (
        own_memory_cgroup() as cgroup,
        workload(DEBIAN, "climb", 60 * MB, int(0.9 * LIMIT)) as target,
    ):
        limit_memory(cgroup, target)
        with armed_agent(tmp_path, target, "rss>40%", "crash", options=options) as agent:
            # The target pauses below its limit, since a busy machine can hold the agent back.
            target.go()
            agent.await_incident()
            until(agent.metrics, lambda m: m.sum("resident_bytes") > 0.8 * LIMIT, poll_s=0.1)
            target.send()
            agent.wait()
    by_kind = {c.report["incidents"][0]["kind"]: c for c in incident_captures(tmp_path)}
    rise, kill = (by_kind[kind].report["incidents"][0] for kind in ("rss", "crash"))

    assert 0.4 * LIMIT < rise["memory"]["end"] < LIMIT == rise["memory"]["limit"]
    assert rise["heap"][0]["name"] == "__main__.Grown"
    assert rise["heap"][0]["bytes"] == pytest.approx(64 * rise["heap"][0]["count"], rel=0.01)
    assert rise["heap"][0]["bytes"] > 0.25 * LIMIT
    assert re.search(r"Heap .*\n.* MiB in \d+ of type __main__.Grown", by_kind["rss"].text())
    assert kill["out_of_memory"] and kill["memory"]["end"] > 0.8 * LIMIT > kill["memory"]["start"]
    assert re.search(r"Memory .* MiB to .* MiB in .*limit is 200 MiB", by_kind["crash"].text())


def test_a_size_fires_at_once_and_a_percentage_of_no_limit_is_warned_of(tmp_path):
    with workload(DEBIAN, "allocations") as target:
        order(target, "keep_40")
        rules = ["--trigger", "rss>90%", "--trigger", "rss>30M", "--after", "10ms"]
        with Recording(tmp_path / "a.pvp", *rules, "-p", target.pid) as recording:
            report = recording.wait().report

    (incident,) = report["incidents"]
    assert (incident["rule"], incident["heap"][0]["name"]) == ("rss>30M", "bytes")
    has_limit = incident["memory"]["limit"] is not None
    assert has_limit != ("rss>90% can't fire" in recording.messages)


@pytest.mark.parametrize("rule", ["rss>2", "rss>2000000", "rss>100%", "rss>%", "rss>", "rss>-1G"])
def test_a_rule_without_a_size_is_refused(rule):
    assert "'rss>90%'" in run_pitviper("record", "--trigger", rule, "-p", 1, status=2).stderr
