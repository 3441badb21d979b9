"""record --memory, against what its workloads allocate, and against tracemalloc."""

import json
import math
import select
import signal
import subprocess
from collections import Counter

import pytest

from harness.agent import Agent, captures
from harness.capture import Capture, run_pitviper
from harness.environment import CONDA_314, DEBIAN, EVERY, PITVIPER, WORKLOADS, Python, on
from harness.frameworks import program
from harness.go_pprof import TOP_ROW, pprof
from harness.incidents import order
from harness.marked_servers import marked_server, request_counts
from harness.processes import (
    POLL_S,
    Child,
    Recording,
    read_line,
    record_command,
    workload,
    workload_command,
)
from harness.pushing import push
from harness.pyroscope import Pyroscope
from harness.tracing import traceable
from harness.web import GUNICORN, OLDER, RECENT, call, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]
MB = 1_000_000
GAP_BYTES = 512 << 10
KINDS = [DEBIAN, CONDA_314, Python("3.14t")]


def sampled(size, block_size=0):
    """4.5 standard errors, and a small block or two of the same function's, such as a list's."""
    variance = size * (block_size / math.expm1(block_size / GAP_BYTES) if block_size else GAP_BYTES)
    return pytest.approx(size, abs=4.5 * math.sqrt(variance) + 2 * GAP_BYTES)


def totals(capture, measure, *options):
    report = capture.view("--memory", measure, *options)
    assert report["unit"] == "bytes" and "allocations_lost" not in report["lost"]
    sums = Counter()
    for row in report["functions"]:
        sums[row["name"].split(".")[-1]] += row["total"]
    return sums


def launch(folder, python, *ways, **options):
    command = workload_command(python, "allocations", *ways)
    return record_command(folder, command, "--memory", **options)[0]


def record_ways(folder, target, *ways):
    with Recording(folder / "memory.pvp", "--memory", "-p", target.pid) as recording:
        truths = [order(target, way) for way in ways]
        return recording.stop(), truths[-1]


@pytest.fixture(scope="module")
def kept_40(tmp_path_factory):
    return launch(tmp_path_factory.mktemp("kept_40"), CONDA_314, "keep_40")


def check_leak(capture):
    live, peak, allocated = (totals(capture, m) for m in ("live", "peak", "allocated"))

    assert [live["remember"], allocated["remember"]] == [sampled(150 * MB, MB)] * 2
    assert live["scratch"] == sampled(0)
    assert [peak["scratch"], allocated["scratch"]] == [sampled(200 * MB, 100 * MB)] * 2
    assert peak["remember"] == sampled(101 * MB, MB)


@pytest.mark.every_python
@on(EVERY)
def test_a_leak_and_a_peak_are_told_apart(python, tmp_path):
    check_leak(launch(tmp_path, python, "leak"))


@on(KINDS)
def test_under_the_debug_allocator(python, tmp_path):
    check_leak(launch(tmp_path, python, "leak", env={"PYTHONMALLOC": "debug"}))


@on(EVERY)
def test_a_process_that_tracemalloc_has_first_is_declined(python, tmp_path):
    with traceable(python, "allocations") as target:
        order(target, "start_tracemalloc")
        before = order(target, "allocators")
        command = ["record", "--memory", "-d", "1m", "-p", target.pid]
        with Child([PITVIPER, *command], stderr=subprocess.PIPE, cwd=tmp_path) as recording:
            while not select.select([recording.process.stderr], [], [], POLL_S)[0]:
                assert order(target, "allocators") == before
            message = read_line(recording.process.stderr)
            assert order(target, "allocators") == before

    assert "can't sample allocations" in message and "such as tracemalloc" in message


@on(KINDS)
def test_small_objects_go_to_the_leaking_line_as_tracemalloc_has_them(python, tmp_path):
    with workload(python, "allocations") as twin:
        truth = order(twin, "leak_small_traced")
    with traceable(python, "allocations") as target:
        capture, _ = record_ways(tmp_path, target, "leak_small")
    first, *_ = capture.view("--memory", "live")["memory"]["lines"]

    assert (first["name"], first["line"]) == ("make_kept", truth["line"])
    assert first["bytes"] == sampled(truth["size"])
    assert totals(capture, "live")["make_passing"] == sampled(0)


@on(KINDS)
def test_threads_that_have_ended_and_a_forked_child(python, tmp_path):
    with traceable(python, "allocations") as target:
        capture, truth = record_ways(tmp_path, target, "in_threads", "in_child")

    assert totals(capture, "live", "--pid", target.pid)["keep_40"] == sampled(160 * MB, 4 * MB)
    assert totals(capture, "live", "--pid", truth["child"])["in_child"] == sampled(30 * MB, 30 * MB)


def test_intervals_keep_the_latest_live_bytes_and_the_highest_peak(tmp_path):
    with traceable(CONDA_314, "allocations") as target:
        options = ["--memory", "--interval", "300ms", "--listen", "127.0.0.1:0"]
        with Agent("-p", target.pid, "--dir", tmp_path, *options) as agent:
            for way in ("in_threads", "forget", "keep_40"):
                order(target, way)
                agent.await_growth("intervals_total", by=2)
            agent.stop()
    capture = captures(tmp_path)
    sizes = [totals(capture, measure)["keep_40"] for measure in ("live", "peak", "allocated")]

    assert sizes == [sampled(size * MB, 4 * MB) for size in (40, 160, 200)]
    assert sizes == [
        totals(Capture(*sorted(tmp_path.glob("*.pvp"), reverse=True)), measure)["keep_40"]
        for measure in ("live", "peak", "allocated")
    ]


@pytest.mark.parametrize("release", ["1.24", "2.5"])
def test_numpys_arrays_count_once(release, tmp_path):
    path, env = (OLDER.path, site_env(OLDER)) if release == "1.24" else (program("python"), {})
    command = [path, WORKLOADS / "allocations.py", "make_arrays"]
    capture, _ = record_command(tmp_path, command, "--memory", env=env)
    by_line = {
        measure: [row["bytes"] for row in capture.view("--memory", measure)["memory"]["lines"]]
        for measure in ("live", "peak")
    }

    assert by_line["live"][0] == sampled(40 * MB, 40 * MB)
    assert by_line["peak"][:2] == [sampled(80 * MB, 40 * MB), sampled(40 * MB, 40 * MB)]


def test_what_a_job_freed_just_before_its_end_is_not_unseen(tmp_path):
    capture = launch(tmp_path, DEBIAN, "leak", "forget")
    memory = capture.view("--memory", "live")["memory"]
    peak = totals(capture, "peak")
    peak_bytes = sum(row["self"] for row in capture.view("--memory", "peak")["functions"])

    assert (peak["scratch"], peak["remember"]) == (
        sampled(200 * MB, 200 * MB),
        sampled(101 * MB, MB),
    )
    assert memory["growth"] == pytest.approx(301 * MB, rel=0.05)
    assert memory["unseen"] == max(0, memory["growth"] - peak_bytes)


def test_growth_that_no_allocator_of_pythons_made_is_named(tmp_path):
    with traceable(DEBIAN, "allocations") as target:
        capture, _ = record_ways(tmp_path, target, "keep_40", "call_malloc")
    memory = capture.view("--memory", "live")["memory"]

    assert (memory["growth"], memory["unseen"]) == pytest.approx((100 * MB, 60 * MB), rel=0.05)
    assert "Not seen: 5" in capture.text("--memory", "live")


@on(KINDS)
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_allocators_are_put_back(python, ending, tmp_path):
    with traceable(python, "allocations") as target:
        before = order(target, "allocators")
        with Recording(tmp_path / "a.pvp", "--memory", "-p", target.pid) as recording:
            during = order(target, "allocators")
            recording.process.send_signal(ending)
            recording.process.communicate()
        order(target, "leak_small")

        assert during != order(target, "allocators") == before


@on(KINDS)
def test_tracemalloc_comes_and_goes_between_recordings(python, tmp_path):
    with traceable(python, "allocations") as target:
        before = order(target, "allocators")
        for way in ("start_tracemalloc", "stop_tracemalloc", "forget", "start_tracemalloc"):
            capture, _ = record_ways(tmp_path, target, "keep_40", way)
            assert totals(capture, "allocated")["keep_40"] == sampled(40 * MB, 40 * MB), way
        for way in ("stop_tracemalloc", "leak_small"):
            order(target, way)

        assert order(target, "allocators") == before


def test_a_process_that_the_hook_cannot_enter_is_refused(tmp_path):
    with workload(DEBIAN, "allocations") as target:
        result = run_pitviper("record", "--memory", "-p", target.pid, status=1, cwd=tmp_path)

    assert "can't sample allocations" in result.stderr and "import pitviper" in result.stderr


def test_bytes_by_endpoint_beside_requests(tmp_path):
    command = [RECENT.path, *GUNICORN, "--threads", 2, "django_site:wsgi"]
    with marked_server(tmp_path, command, site_env(RECENT), "--memory") as server:
        call(server.port, ["GET /?job=0", "GET /hoard?size=8000000"] * 3)
    groups = server.capture.view("--memory", "live", "--by", "endpoint")["groups"]

    assert {row["value"]: row["total"] for row in groups}["GET /hoard"] == sampled(24 * MB)
    assert request_counts(server.capture) == {"GET /": 3, "GET /hoard": 3}


@pytest.mark.xdist_group("kept_40")
def test_every_output_has_the_same_bytes(kept_40, tmp_path):
    capture = launch(tmp_path, CONDA_314, "leak", "keep_40")
    live, allocated = totals(capture, "live"), totals(capture, "allocated")

    def export(kind):
        options = ["--memory", "live", "-f", kind, "-o", tmp_path / kind]
        run_pitviper("export", *capture.paths, *options)
        return tmp_path / kind

    def pprof_totals(path, index):
        top = pprof("-top", "-unit=byte", f"-sample_index={index}", path)
        return {name: int(total) for _, total, name in TOP_ROW.findall(top)}

    lines = export("collapsed").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in lines if "remember" in line) == live["remember"]
    assert pprof_totals(export("pprof"), "inuse_space")["remember"] == live["remember"]
    assert pprof_totals(tmp_path / "pprof", "alloc_space")["scratch"] == allocated["scratch"]
    assert totals(capture, "live", "--root", "leak").keys() <= live.keys() - {"keep_40"}
    assert "MiB" in capture.text("--memory", "peak", "--tree")
    diff = run_pitviper("diff", *kept_40.paths, *capture.paths, "--memory", "live", "--json").stdout
    changes = {row["name"]: row["self"] for row in json.loads(diff)["functions"]}
    assert changes["remember"]["after"] == live["remember"] and not changes["remember"]["is_noise"]
    assert changes["keep_40"]["is_noise"]
    with Pyroscope() as server:
        push(server.start().url, capture)
    assert {pushed.type: pushed.states_ns[None] for pushed in server.select("memory")} == {
        "memory:inuse_space:bytes:space:bytes": capture.view("--memory", "live")["total"],
        "memory:alloc_space:bytes:space:bytes": capture.view("--memory", "allocated")["total"],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["report", "--memory", "all"], "live, peak or allocated"),
        (["report", "--memory", "live", "--state", "cpu"], "bytes have no clock"),
        (["export", "--memory", "live", "-f", "pstats", "-o", "out"], "holds only times"),
    ],
)
@pytest.mark.xdist_group("kept_40")
def test_what_bytes_cannot_go_with(options, cause, kept_40, tmp_path):
    status = 2 if "all" in options else 1

    assert cause in run_pitviper(*options, *kept_40.paths, status=status, cwd=tmp_path).stderr
