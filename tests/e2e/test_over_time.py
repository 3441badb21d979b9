"""report --by time and --incidents, and which firings the cool-down keeps."""

import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from harness.agent import Agent, capture_paths, incident_paths
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, SANITIZED
from harness.incident_examples import START_UNIX_NS, save_stall
from harness.incidents import order
from harness.processes import until, workload
from harness.trace_builder import Function, Trace

pytestmark = pytest.mark.untimed

S, MS = 10**9, 10**6
WORK = Function("work")


def name_for(unix_ns, prefix="pitviper", suffix=""):
    stamp = datetime.fromtimestamp(unix_ns // MS / 1000, UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3]
    return f"{prefix}-{stamp}Z{suffix}.pvp"


def save_interval(folder, index, shop_io_ms):
    """Beside a service that always sleeps far more than the shop ever waits."""
    trace = Trace()
    trace.start_unix_ns = START_UNIX_NS + 15 * S * index
    shop = trace.process(7, {"service": "shop"})
    shop.add([WORK], 2 * S + 100 * MS * (index % 3))
    shop.add([WORK], shop_io_ms * MS, "IO_WAIT")
    shop.add([WORK], 15 * S - shop.now_ns, "IDLE")
    for pid in range(20, 40):
        trace.process(pid, {"service": "cron\x1b"}).add([WORK], 15 * S, "SLEEP")
    trace.save(folder / name_for(trace.start_unix_ns), timeline=False, kind="SAMPLED")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It starts at 08:00:00, with an incident. The fifth interval is missing."""
    folder = tmp_path_factory.mktemp("agent")
    for index, io_ms in {0: 200, 1: 300, 2: 9000, 3: 250, 5: 200, 6: 100}.items():
        save_interval(folder, index, io_ms)
    save_stall(folder / name_for(START_UNIX_NS + 100 * MS, "incident", "-stall-7"), "shop")
    return folder


def report(*arguments, status=0):
    return run_pitviper("report", *arguments, program=[SANITIZED], status=status)


def rows(*arguments, key="groups"):
    return json.loads(report(*arguments, "--json").stdout)[key]


def test_the_intervals_add_up_and_one_services_trouble_stands_out(folder):
    intervals = rows(folder, "--by", "time")
    whole = Capture(folder).report

    assert [(row["start"] - START_UNIX_NS) // (15 * S) for row in intervals] == [0, 1, 2, 3, 5, 6]
    for state, time_ns in whole["states"].items():
        assert sum(row["states"][state] for row in intervals) == time_ns
    assert [row["unusual"] for row in intervals] == [True, False, True, False, False, False]
    assert (intervals[0]["incidents"], intervals[0]["deviations"]) == (1, [])
    assert intervals[2]["deviations"] == [
        {"service": "shop", "figure": "io_wait", "amount": 9 * S, "usual": 200 * MS}
    ]


def test_each_unusual_service_is_named_even_if_no_one_state_stands_out(tmp_path):
    for index in range(5):
        trace, is_bad = Trace(), index == 3
        trace.start_unix_ns = START_UNIX_NS + 15 * S * index
        trace.process(7, {"service": "hung"}).add([WORK], 15 * S, "SLEEP" if is_bad else "IDLE")
        starved = trace.process(8, {"service": "starved"})
        for state in ("CPU", "RUNQUEUE"):
            starved.add([WORK], 2 * S * is_bad, state)
        trace.save(tmp_path / name_for(trace.start_unix_ns), timeline=False, kind="SAMPLED")

    assert re.findall(r"  ! (.*)", report(tmp_path, "--by", "time").stdout) == [
        "hung: sleep 15.00 s, usually none; starved: busy 4.00 s, usually none"
    ]


def test_the_table_of_intervals(folder):
    lines = [" ".join(line.split()) for line in report(folder, "--by", "time").stdout.splitlines()]

    assert lines[1:8] == [
        "start length busy CPU I/O sleep memory leading service",
        "2027-01-15",
        "08:00:00 15.00 s 302.20 s 2.00 s 200 ms 300.00 s - cron\\x1b ! 1 incident",
        "08:00:15 15.00 s 302.40 s 2.10 s 300 ms 300.00 s - cron\\x1b",
        "08:00:30 15.00 s 311.20 s 2.20 s 9.00 s 300.00 s - cron\\x1b"
        " ! shop: I/O wait 9.00 s, usually 200 ms",
        "08:00:45 15.00 s 302.25 s 2.00 s 250 ms 300.00 s - cron\\x1b",
        "(nothing was recorded for 15.00 s)",
    ]


@pytest.mark.parametrize(
    ("options", "busy_ms"),
    [
        (["--where", "service=shop", "--where", "service=gone", "--top", 2], [2200, 11200]),
        (["--state", "io_wait", "--from", "08:00:20", "--to", "08:00:31"], [300, 9000]),
        (["--pid", 20, "--from", "-10s"], [15000]),
    ],
)
def test_filters(folder, options, busy_ms):
    assert [row["busy"] // MS for row in rows(folder, "--by", "time", *options)] == busy_ms


def test_the_list_of_incidents_needs_no_interval(folder, tmp_path):
    (path,) = incident_paths(folder)
    shutil.copy(path, tmp_path)

    assert report(tmp_path, "--incidents").stdout.splitlines()[-1].split() == [
        *("08:00:00.100", "shop", "stall>200ms", "300", "ms", "GIL", "wait", "at"),
        *("shop/app.py:handle:23", str(tmp_path / path.name)),
    ]
    assert rows(folder, "--incidents", "--from", "08:00:01", key="incidents") == []
    assert "'report --incidents' lists it" in report(folder).stdout


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--where", "service=gone"], 1, "leave no process"),
        (["--from", "2030-01-01 10:00"], 1, "no interval was recorded"),
        (["--tree"], 2, "go with no other table"),
        (["--root", "work"], 2, "look at no stacks"),
    ],
)
def test_what_cannot_be_answered(folder, options, status, message):
    assert message in report(folder, "--by", "time", *options, status=status).stderr


def test_an_outage_after_a_blip_is_saved_and_a_lesser_firing_is_listed(bpf, tmp_path):
    with (
        workload(DEBIAN, "blip_then_outage") as target,
        Agent("-p", target.pid, "--dir", tmp_path, "--trigger", "stall>200ms") as agent,
    ):
        # A busy machine lengthens each, so the first is far longer than the second.
        truths = [order(target, "blip 1"), order(target, "blip 0.3")]
        agent.await_log("stall>200ms fired")
        target.process.stdin.write(b"outage\n")
        agent.await_log("stall>200ms fired")
        truths.append(target.go())
        agent.stop()
    listed = rows(tmp_path, "--incidents", key="incidents")

    def row_of(truth):
        """A stall lasts from one visit of the selector to the next, so it covers the call."""
        middle_ns = truth["start"] + truth["duration"] // 2
        (row,) = (row for row in listed if 0 < middle_ns - row["start"] < row["duration"])
        assert row["duration"] >= truth["duration"] - MS
        return row

    blip, lesser, outage = map(row_of, truths)
    assert [row["suppressed"] for row in (blip, lesser, outage)] == [False, True, False]
    assert (":blip:" in blip["place"], ":outage:" in outage["place"]) == (True, True)
    assert outage["duration"] >= 2 * blip["duration"]
    assert [blip["file"], outage["file"]] == list(map(str, incident_paths(tmp_path)))
    assert re.search(r"stall>200ms +\d+.* +\(suppressed\)", report(tmp_path, "--incidents").stdout)


def test_a_hang_that_outlasts_its_capture_has_its_whole_length(bpf, tmp_path):
    options = "--dir", tmp_path, "--interval", "300ms", "--trigger", "stall>200ms"
    with workload(DEBIAN, "blip_then_outage") as target, Agent("-p", target.pid, *options) as agent:
        target.process.stdin.write(b"outage\n")
        (saved,) = Capture(agent.await_incident()).report["incidents"]
        count = len(capture_paths(tmp_path))
        last = until(lambda: capture_paths(tmp_path), lambda paths: len(paths) > count + 2)[-1]
        (going_on,) = rows(tmp_path, "--incidents", key="incidents")
        truth = target.go()
        agent.stop()
    moment = datetime.fromtimestamp(Capture(last).report["start"] / S, UTC).strftime("%F %T.%f")
    (ended,) = rows(tmp_path, "--incidents", "--from", moment[:-3], key="incidents")
    marks = [row["incidents"] for row in rows(tmp_path, "--by", "time")]

    assert (going_on["ongoing"], ended["ongoing"], ended["suppressed"]) == (True, False, False)
    assert saved["duration"] < going_on["duration"] < ended["duration"]
    assert ended["duration"] >= truth["duration"] - MS
    assert marks[count - 1 : count + 3] == [1] * 4
    assert "0 more were suppressed" in agent.log


def test_a_crash_has_one_time_in_its_name_its_verdict_and_the_lists(bpf, tmp_path):
    with (
        workload(DEBIAN, "crashing_children") as target,
        Agent(
            "-p", target.pid, "--dir", tmp_path, "--interval", "2s", "--trigger", "crash"
        ) as agent,
    ):
        children = [target.go()["child"] for _ in range(2)]
        path = agent.await_incident()
        # Another thread writes the incident, so the two lines come in either order.
        if "of crash suppressed" not in agent.log:
            agent.await_log("of crash suppressed")
        agent.stop()
    saved, suppressed = rows(tmp_path, "--incidents", key="incidents")
    (incident,) = Capture(path).report["incidents"]

    assert saved["time"] == incident["start"] + incident["duration"] < suppressed["time"]
    assert path.name == name_for(saved["time"], "incident", f"-crash-{children[0]}")
    assert (suppressed["pid"], suppressed["signal"]) == (children[1], saved["signal"])
    assert "'pitviper agent --memory'" in report(path, "--memory", "live", status=1).stderr
