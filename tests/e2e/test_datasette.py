"""A real service under load, against its own gc.callbacks and timed selector."""

import subprocess
from urllib.request import ProxyHandler, build_opener

import pytest
from pytest import approx

from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, ROOT, TIMEOUT_S
from harness.processes import Recording, workload
from harness.timing import IS_ALONE
from harness.tracing import assert_exact, attach, calls
from harness.viewer import Viewer, export_page

PAGES = ["/shop/orders", "/shop/orders?_facet=city&status=status+1", "/shop/orders.json", "/shop"]


def load(port, duration_s):
    command = [DEBIAN.path, ROOT / "scripts/demo-app/load.py", str(port), str(duration_s), *PAGES]
    return int(subprocess.check_output(command, timeout=TIMEOUT_S).split()[1])


def load_rounds(port, round_count):
    """Requests each page so many times, however long that takes. Returns the number of requests."""
    opener = build_opener(ProxyHandler({}))
    for page in PAGES * round_count:
        with opener.open(f"http://127.0.0.1:{port}{page}", timeout=TIMEOUT_S) as response:
            response.read()
    return len(PAGES) * round_count


@pytest.mark.usefixtures("bpf")
@pytest.mark.accuracy
def test_gc_and_selector_time_agree_with_the_server(tmp_path):
    with workload(CONDA_314, "datasette_server", tmp_path) as server:
        load(server.ready["port"], 1)
        with Recording(tmp_path / "datasette.pvp", "-p", server.pid, "-F", 999) as recording:
            before = server.go()
            request_count = load(server.ready["port"], 15)
            after = server.go()
            capture = recording.stop()
    truth = {key: (after[key] - before[key]) / (after["now"] - before["now"]) for key in after}
    loop = capture.stacks("--thread", "MainThread")
    gc = capture.states("MainThread")["gc"] / seconds(loop)
    # The call that the server times. Its wrapper has the cost of the clocks too.
    selector = seconds(s for s in loop if s.has("EpollSelector.select")) / seconds(loop)
    print(
        f"{request_count} requests; GC {gc:.2%} against {truth['gc']:.2%}; selector "
        f"{selector:.2%} against {truth['selector']:.2%}; lost {capture.lost_share:.2%}"
    )

    assert request_count > 50
    assert truth["gc"] > 0.002 and 0.1 < truth["selector"] < 0.9
    assert capture.lost_share < 0.01
    assert gc == approx(truth["gc"], abs=0.01)
    # One point alone would let a GC share this small be missed altogether.
    assert gc == approx(truth["gc"], rel=0.5)
    assert selector == approx(truth["selector"], abs=0.01)
    assert any("execute_fn" in function["name"] for function in capture.report["functions"])


@pytest.mark.usefixtures("bpf")
def test_a_trace_counts_every_request_and_measures_gc_and_the_selector(tmp_path):
    with workload(CONDA_314, "datasette_server", tmp_path) as server:
        port = server.ready["port"]
        load_rounds(port, 1)
        with attach(tmp_path, server) as tracing:
            before = server.go()
            # Only the times need many requests, and they are judged only in a test that runs alone.
            request_count = load_rounds(port, 25 if IS_ALONE else 4)
            after = server.go()
            capture = tracing.stop()
    loop = capture.stacks("--thread", "MainThread")
    gc = capture.states("MainThread")["gc"]
    selector = seconds(s for s in loop if s.has("TimedSelector.select"))
    truth = {key: after[key] - before[key] for key in after}
    true_gc, true_selector = truth["gc"], truth["selector"]
    print(
        f"{request_count} requests; GC {gc:.3f} s against {true_gc:.3f};"
        f" selector {selector:.3f} s against {true_selector:.3f}; {capture.report['tracing']}"
    )

    assert_exact(capture.report)
    assert calls(capture.report, "run_asgi") == request_count
    # A trace takes stolen time from all calls alike, wherever it fell.
    kept_share = truth["cpu"] / (truth["cpu"] + truth["stolen"])
    most_gc = min(truth["gc_wall"], true_gc + truth["stolen"] + 0.01)
    if IS_ALONE:
        assert 0.9 * true_gc * kept_share <= gc <= 1.1 * most_gc
    # The trace begins a little before the server's first reading, and ends a little after its last.
    margins = seconds(loop) - truth["now"]
    if IS_ALONE:
        assert 0.97 * true_selector < selector < true_selector + margins + 0.01


@pytest.mark.usefixtures("bpf")
@pytest.mark.full_only
def test_sql_time_is_under_the_view_that_asked_for_it(browser, tmp_path):
    with workload(CONDA_314, "datasette_server", tmp_path) as server:
        load(server.ready["port"], 1)
        arguments = ("-p", server.pid, "-F", 2999, "--tasks")
        with Recording(tmp_path / "datasette.pvp", *arguments) as recording:
            before = server.go()
            load(server.ready["port"], 5)
            after = server.go()
            capture = recording.stop()
    jobs = [s for s in capture.stacks("--tasks", "--clock", "cpu") if s.has("timed_job")]
    unlinked = seconds(s for s in jobs if not s.has("<executor>"))
    print(f"SQL {seconds(jobs):.3f} s, {unlinked:.3f} s under no task; {capture.report['lost']}")

    assert unlinked < 0.03 * seconds(jobs)
    for view in ("TableView", "DatabaseView"):
        options = ("--tasks", "--clock", "cpu", "--root", f":{view}.data:")
        (row,) = (f for f in capture.view(*options)["functions"] if f["name"] == "timed_job")
        page = Viewer(browser, export_page(tmp_path, capture, *options)).read_with_every_function()
        (cells,) = (cells for (name, _), cells in page["functions"] if name == "timed_job")
        truth = after[view] - before[view]
        print(f"{view}: {row['total'] / 1e9:.3f} s against {truth:.3f}", cells)

        # A short job is sampled once or not at all.
        error = 4.5 * (truth / 2999) ** 0.5
        assert row["total"] / 1e9 == approx(truth, abs=error + 0.03 * truth)
        assert row["total"] in cells["total"]
