"""export -f otlp and --push-format otlp."""

import socket
from collections import Counter

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import FIXTURES, SANITIZED
from harness.incidents import armed_agent
from harness.otlp import PROTOBUF, Receiver, decode
from harness.processes import workload
from harness.pushing import Pusher, push, save, save_naps
from harness.pyroscope import MAX_DEPTH, MAX_SAMPLES, Pyroscope
from harness.trace_builder import GC, Function, Line, Trace
from harness.trace_examples import HOSTILE_NAMES
from harness.web import RECENT, site_env

pytestmark = pytest.mark.untimed

MAIN, WORK = Function("main"), Function("work", line=5)
POD = {"service": "shop", "pod": "shop-1", "namespace": "prod", "container": "aa", "pod_uid": "u1"}
RESOURCE = {
    "service.name": "shop",
    "k8s.pod.name": "shop-1",
    "k8s.namespace.name": "prod",
    "k8s.pod.uid": "u1",
    "container.id": "aa",
    "process.runtime.name": "cpython",
    "process.runtime.version": "3.11.2",
    "zone": "a",
}
ON_CPU = {("main", "work"): 100, ("main", "work", "<GC>"): 20}


@pytest.fixture
def receiver():
    with Receiver() as stand_in:
        yield stand_in.start()


@pytest.fixture
def shop(tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.add([MAIN, Line(WORK, 6)], 100)
    thread.add([MAIN, WORK, GC], 20, "GC")
    thread.add([MAIN], 3000, "IO_WAIT")
    return save(trace, tmp_path / "shop.pvp", {7: {**POD, "zone": "a"}})


def export(*arguments):
    options = {"program": [SANITIZED], "text": False}
    return decode(run_pitviper("export", "-f", "otlp", *arguments, **options).stdout)


def test_an_export_has_each_process_with_both_clocks(shop):
    cpu, wall = export(*shop.paths)

    assert (cpu.type, cpu.sums()) == ("cpu/nanoseconds", ON_CPU)
    assert (wall.type, wall.sums()) == (
        "wall/nanoseconds",
        {**ON_CPU, ("main", "<I/O wait>"): 3000},
    )
    assert wall.resource == {**RESOURCE, "process.pid": 7, "process.command_line": "python app.py"}
    assert (wall.start_ns, wall.duration_ns) == (shop.report["start"], 3120)
    assert cpu.samples[0].attributes == {
        "state": "cpu",
        "thread.name": "MainThread",
        "thread.id": 7,
    }
    assert cpu.samples[0].frames[-1] == {
        "name": "work",
        "file": WORK.file,
        "line": 6,
        "type": "cpython",
        "library": "",
    }
    assert [profile.sums() for profile in export(*shop.paths, "--state", "io_wait")] == [
        {("main", "<I/O wait>"): 3000}
    ]


@pytest.mark.parametrize("name", ["native-v5", "traced-v2", "tasks-v3", "incident-v4", "chunks-v6"])
def test_an_export_has_the_totals_of_the_report(name):
    capture = Capture(FIXTURES / f"{name}.pvp")
    profiles, totals = export(*capture.paths), Counter()
    for profile in profiles:
        totals[profile.type] += profile.sums().total()
    frames = [frame for profile in profiles for each in profile.samples for frame in each.frames]

    assert totals["wall/nanoseconds"] == capture.report["total"]
    assert totals["cpu/nanoseconds"] == capture.view("--clock", "cpu")["total"]
    assert bool(totals["calls/count"]) == (capture.report["kind"] == "traced")
    assert any(f["type"] == "native" and f["library"] for f in frames) == name.startswith("native")


def test_an_export_replaces_an_earlier_one(shop, tmp_path):
    for _ in range(2):
        run_pitviper("export", *shop.paths, "-f", "otlp", "-o", tmp_path / "a.otlp")

    assert len(decode((tmp_path / "a.otlp").read_bytes())) == 2


def test_hostile_names_stay_text(tmp_path):
    trace = Trace()
    thread = trace.thread(name=b"\xff\x1b")
    for name in HOSTILE_NAMES:
        thread.add([Function(name, name)], 1)
    cpu, _ = export(*save(trace, tmp_path / "a.pvp", {7: {"service": b"\xff\x1b"}}).paths)

    assert (cpu.sums().total(), cpu.resource["service.name"]) == (len(HOSTILE_NAMES), "\\xff\\x1b")


def test_a_push_has_one_profile_in_each_request(receiver, shop):
    assert push(receiver.url, shop, format="otlp") == ({"sent": 2}, "")

    cpu, wall = sorted(receiver.profiles(), key=lambda profile: profile.type)
    assert (cpu.sums(), wall.sums().total()) == (ON_CPU, 3120)
    assert wall.resource == {**RESOURCE, "host.name": socket.gethostname()}
    assert [sample.attributes for sample in cpu.samples] == [{"state": "cpu"}, {"state": "gc"}]


def test_a_push_is_split_and_cut_like_any_other(receiver, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for line in range(MAX_SAMPLES):
        thread.add([Line(MAIN, line // 100), Line(WORK, line % 100)], 1, "SLEEP")
    thread.add([WORK] * MAX_DEPTH, 5, "SLEEP")
    push(receiver.url, save(trace, tmp_path / "a.pvp"), format="otlp")

    first, last = receiver.profiles()
    assert (first.sums().total(), len(first.samples)) == (MAX_SAMPLES, MAX_SAMPLES)
    assert last.sums() == {("<truncated>", *["work"] * (MAX_DEPTH - 2), "<sleep>"): 5}


@pytest.mark.parametrize(
    ("answer", "counts", "message"),
    [
        ((200, b"\x0a\x08\x08\x01\x12\x04full", PROTOBUF), {"rejected": 1}, 'profile, "full"'),
        ((503, b"\x08\x0e\x12\x05later", PROTOBUF), {"sent": 1}, '503, "later"'),
        ((404, b"", {}), {"sent": 1}, "has a pipeline for profiles"),
    ],
    ids=["partial success", "status", "no route"],
)
def test_a_collectors_answers(receiver, tmp_path, answer, counts, message):
    answers = [answer]
    receiver.interfere = lambda _: answers and answers.pop()
    got, log = push(receiver.url, save_naps(tmp_path, "a"), format="otlp")

    assert got == {"failed": 1, **counts}
    assert message in log


def test_the_spool_keeps_requests_for_a_run_with_their_format(receiver, tmp_path):
    spool = tmp_path / "spool"
    with Receiver() as down, Pusher(down.url, spool=spool, format="otlp") as pusher:
        pusher.add(save_naps(tmp_path, "a"))
    with Pyroscope() as other:
        counts, log = push(other.start().url, spool=spool)

    assert counts == {} and "1 request in another --push-format" in log
    assert push(receiver.url, spool=spool, format="otlp")[0] == {"sent": 1}


def test_an_incident_links_to_its_trace(bpf, tmp_path):
    with workload(RECENT, "spans", "thread", 0, env=site_env(RECENT)) as target:
        trace_id = target.go()["trace_id"]
        with armed_agent(tmp_path, target, "wait>50ms") as agent:
            agent.await_log("fired")
            agent.stop()
    profiles = export(*tmp_path.glob("incident-*"))

    (linked,) = (profile for profile in profiles if profile.type == "slow_request/nanoseconds")
    (sample,) = linked.samples
    assert (sample.trace_id, "hang" in sample.names) == (trace_id, True)
    assert 0 <= sample.times_ns[0] - linked.start_ns < linked.duration_ns
