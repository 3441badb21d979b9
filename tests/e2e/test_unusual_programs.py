"""Programs whose frames are easy to get wrong, with nothing to show that they are."""

import json
import socket
import subprocess

import pytest

from harness.capture import Capture, run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, WORKLOADS, Python, on
from harness.frameworks import fetch, program, server
from harness.processes import (
    Recording,
    Target,
    preload,
    read_line,
    record_one_round,
    workload,
)
from harness.tracing import assert_exact, calls

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

MOUNTS = ["--mount", "/first=mounted.py", "--mount", "/second=mounted.py", "--manage-script-name"]
UWSGI = ["uwsgi", "--http-socket", "fd://{fd}", "--threads", 4, "--logto", "/dev/null", *MOUNTS]


def cpu_stacks(capture):
    return [s for s in capture.stacks("--clock", "cpu") if not s.is_wake_up]


def share_with(name, stacks):
    return seconds(stack for stack in stacks if stack.has(name)) / seconds(stacks)


def test_a_second_libpython_that_never_started_is_not_the_interpreter(tmp_path):
    other = Python("3.10").prefix / "lib" / "libpython3.10.so.1.0"
    own = Python("3.12").prefix / "lib"
    source, launcher = tmp_path / "launcher.c", tmp_path / "launcher"
    source.write_text(
        "int Py_BytesMain(); int main(int n, char **v) { return Py_BytesMain(n, v); }"
    )
    link = [f"-L{own}", f"-Wl,-rpath,{own}", "-lpython3.12"]
    subprocess.run(["cc", source, "-o", launcher, *link], check=True)
    command = [launcher, WORKLOADS / "disguises.py", "second_libpython", other]
    with Target(command, env={"PYTHONHOME": str(own.parent)}) as target:
        capture, _ = record_one_round(tmp_path, target)

    assert capture.report["processes"][0]["python"].startswith("3.12.")
    assert share_with("hot", cpu_stacks(capture)) > 0.9


def test_each_of_uwsgis_threads_has_its_own_frames_in_each_mounted_app(tmp_path):
    with server(*UWSGI) as site:
        fetch(site, "/first/", "/second/")
        with Recording(tmp_path / "uwsgi.pvp", "-p", site.pid, "-F", 499) as recording:
            tids = {
                name: set(map(int, fetch(site, *[f"/{name}/"] * 8, at_once=3)))
                for name in ("first", "second")
            }
            capture = recording.stop()
    stacks = capture.stacks()

    assert share_with("compute", cpu_stacks(capture)) > 0.9
    for name, true_tids in tids.items():
        assert {stack.tid for stack in stacks if stack.has(name)} == true_tids
    assert "thread_state_unknown" not in capture.report["lost"]


def test_a_request_that_waits_in_a_mounted_app_is_on_its_own_thread(tmp_path):
    request = b"POST /second/hold HTTP/1.0\r\nContent-Length: 1\r\n\r\n"
    with server(*UWSGI[:5], "--socket-timeout", 100, *MOUNTS, stdout=subprocess.PIPE) as site:
        connections = [socket.create_connection(("127.0.0.1", site.port)) for _ in range(2)]
        tids = set()
        for connection in connections:
            connection.sendall(request)
            tids.add(int(read_line(site.process.stdout)))
        threads = json.loads(run_pitviper("dump", "-p", site.pid, "--json").stdout)
        run_pitviper("record", "-o", tmp_path / "a.pvp", "-p", site.pid, "-d", "200ms")
        for connection in connections:
            connection.close()
    (process,) = threads["processes"]

    assert {t["tid"] for t in process["threads"] if "held" in json.dumps(t)} == tids
    assert {s.tid for s in Capture(tmp_path / "a.pvp").stacks() if s.has("held")} == tids


@pytest.mark.parametrize(
    ("python", "kind"),
    [(DEBIAN, "run_string"), *((python, "sub") for python in EVERY if python.minor >= 10)],
    ids=str,
)
def test_code_run_with_a_lent_state_is_the_runners(tmp_path, python, kind):
    library = preload("state_borrower", tmp_path)["LD_PRELOAD"]
    with workload(python, "borrowed_state", kind, library) as target:
        capture, truth = record_one_round(tmp_path, target)

    assert {stack.tid for stack in capture.stacks() if stack.has("borrower")} == {truth["tid"]}


@on([Python("3.9"), DEBIAN])
def test_python_code_with_no_frames_to_show_is_a_loss_with_a_note(tmp_path, python):
    library = preload("state_borrower", tmp_path)["LD_PRELOAD"]
    with workload(python, "borrowed_state", "main", library) as target:
        capture, _ = record_one_round(tmp_path, target, "-F", 499)

    assert capture.report["lost"]["thread_state_unknown"] > 0.5 * capture.report["cpu_samples"]
    assert any("thread state that another thread" in note for note in capture.report["notes"])


@pytest.fixture(scope="module")
def c_source(tmp_path_factory):
    """Cython writes the same C for every interpreter."""
    source = tmp_path_factory.mktemp("cython") / "profiled_ext.c"
    subprocess.run([program("cython"), WORKLOADS / "profiled_ext.pyx", "-o", source], check=True)
    return source


@pytest.mark.xdist_group("cython")
@on([Python("3.9"), DEBIAN, CONDA_314])
def test_cython_that_reports_to_profilers_is_counted_under_its_caller(tmp_path, python, c_source):
    compiler = ["cc", "-shared", "-fPIC", f"-I{python.include_dir}"]
    subprocess.run([*compiler, c_source, "-o", tmp_path / "profiled_ext.so"], check=True)
    command = [python.path, WORKLOADS / "cython_caller.py"]
    path = tmp_path / "cython.pvp"
    run_pitviper("trace", "-o", path, "--", *command, env={"PYTHONPATH": str(tmp_path)})
    capture = Capture(path)
    # The callback may take under the microsecond that a collapsed stack needs.
    tree = [(row["depth"], row["name"]) for row in capture.view("--tree", "--show-all")["tree"]]
    callers = {edge["callee"]["name"]: edge["caller"]["name"] for edge in capture.report["edges"]}

    assert_exact(capture.report)
    assert [calls(capture.report, name) for name in ("caller", "crunch", "fail", "callback")] == [
        5
    ] * 4
    assert [row for row in tree if row[1] == "callback"] == [(3, "callback")]
    assert (callers["callback"], callers["crunch"]) == ("crunch", "caller")
    assert capture.function("caller")["total"] > capture.function("crunch")["total"]


@on([Python("3.12"), Python("3.13"), CONDA_314, Python("3.15")])
def test_native_frames_are_whole_under_perf_trampolines(tmp_path, python):
    command = [python.path, "-X", "perf", WORKLOADS / "disguises.py", "through_c"]
    with Target(command) as target:
        # CPython writes this file for perf, whoever runs it.
        subprocess.run(["rm", f"/tmp/perf-{target.pid}.map"], check=True)
        capture, _ = record_one_round(tmp_path, target, "--native")
    stacks = [stack for stack in cpu_stacks(capture) if stack.has("compress")]
    between = [";".join(s.frames).split("outer")[1].split("compress")[0] for s in stacks]

    assert stacks and not any("<unknown native>" in stack.frames for stack in stacks)
    assert all("sort" in frames and "trampoline" not in frames for frames in between)


def test_a_worker_that_retitles_itself_later_has_its_title(tmp_path):
    with Target([program("python"), WORKLOADS / "disguises.py", "retitled"]) as target:
        capture, truth = record_one_round(tmp_path, target)
    commands = {process["pid"]: process["command"] for process in capture.report["processes"]}

    assert commands[truth["pid"]] == "shop: worker"
    assert commands[target.pid].endswith("disguises.py retitled")


@on([Python("3.9"), DEBIAN, CONDA_314])
def test_a_function_has_the_name_that_it_was_given(tmp_path, python):
    with workload(python, "disguises", "renamed") as target:
        capture, _ = record_one_round(tmp_path, target)

    assert share_with("given_name", cpu_stacks(capture)) > 0.9


@pytest.fixture(scope="module")
def frozen_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    build = [program("pyinstaller"), "--log-level", "ERROR", WORKLOADS / "disguises.py"]
    subprocess.run(build, cwd=folder, check=True)
    return [folder / "dist" / "disguises" / "disguises", "through_c"]


@pytest.mark.full_only
def test_a_trace_of_a_frozen_program_gives_advice_that_can_work(tmp_path, frozen_program):
    trace = ("trace", "-o", tmp_path / "frozen.pvp")
    with Target(frozen_program) as target:
        attached = run_pitviper(*trace, "-p", target.pid, status=1).stderr
    launched = run_pitviper(*trace, "--", *frozen_program, input="go\n", status=1).stderr

    for advice in (attached, launched):
        assert "'import pitviper'" in advice and "'pitviper record" in advice
        assert "trace -- COMMAND" not in advice and "PYTHONPATH=" not in advice
