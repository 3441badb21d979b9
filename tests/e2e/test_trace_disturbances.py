"""Programs that get in the hook's way are not harmed, and what is missed is labelled."""

import signal
import subprocess

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, WORKLOADS, Python, on
from harness.tracing import Feed, attach, calls, trace_command, trace_one_round, traceable

pytestmark = pytest.mark.usefixtures("bpf")

CONDA_312 = Python("3.12")


def disturb(folder, python, scene, status=0):
    """Returns the report, and the program's own answer."""
    with traceable(python, "disturbances", scene, stderr=subprocess.PIPE) as target:
        with attach(folder, target) as tracing:
            truth = target.go()
            report = tracing.stop(status=status).report
        target.process.stdin.close()
        assert target.process.stderr.read() == b""
    return report, truth


@on([DEBIAN, CONDA_312, CONDA_314])
@pytest.mark.parametrize("error", ["TimeoutError", "KeyboardInterrupt", "SystemExit"])
def test_what_a_signal_handler_raises_while_the_hook_loads_reaches_the_program(
    tmp_path, python, error
):
    with traceable(python, "disturbances", "interrupted", error, stderr=subprocess.PIPE) as target:
        with attach(tmp_path, target) as tracing:
            truth = target.receive()
            tracing.stop()
        target.process.stdin.close()

        assert truth == {"caught": error}
        assert target.process.stderr.read() == b""


@pytest.mark.untimed
def test_a_handler_that_raises_as_the_hook_registers_is_not_taken_for_a_rival_tool(tmp_path):
    with (
        traceable(CONDA_314, "disturbances", "interrupted", "TimeoutError", "at once") as target,
        attach(tmp_path, target) as tracing,
    ):
        assert target.receive() == {"caught": "TimeoutError"}
        assert calls(tracing.stop().report, "tell") == 1


@pytest.mark.parametrize(
    ("python", "event"),
    [
        *((CONDA_312, event) for event in ("open", "exec", "sys._getframe", "import")),
        (CONDA_314, "sys.monitoring.register_callback"),
    ],
    ids=str,
)
@pytest.mark.untimed
def test_an_audit_hook_that_exits_for_what_pitviper_does_ends_nothing(tmp_path, python, event):
    with traceable(python, "disturbances", "exiting_audit_hook", event) as target:
        with attach(tmp_path, target) as tracing:
            truth = target.go()
            tracing.stop(status=1)

        assert truth == {"survived": True}


@pytest.mark.parametrize("event", ["exec", "import"])
@pytest.mark.untimed
def test_an_audit_hook_that_exits_only_once_ends_nothing(tmp_path, event):
    with traceable(DEBIAN, "disturbances", "audit_hook_that_exits_once", event) as target:
        with attach(tmp_path, target) as tracing:
            truth = target.go()
            tracing.stop(status=1)

        assert truth == {"has_exited": True}


@pytest.mark.parametrize(
    ("python", "event"),
    [(CONDA_312, "sys.monitoring.register_callback"), (DEBIAN, "sys.setprofile")],
    ids=str,
)
def test_an_audit_hook_that_forbids_profiling_is_named(tmp_path, python, event):
    with traceable(python, "disturbances", "exiting_audit_hook", event) as target:
        arguments = ("-p", target.pid, "-o", tmp_path / "a.pvp")

        assert (
            "has an audit hook that forbids" in run_pitviper("trace", *arguments, status=1).stderr
        )
        assert target.go() == {"survived": True}


@pytest.mark.parametrize(
    ("python", "scene"),
    [(CONDA_312, "refusing_audit_hook"), (CONDA_312, "own_sigurg"), (Python("3.10"), "full_stack")],
    ids=str,
)
def test_a_program_that_cant_take_the_hook_runs_on_and_the_trace_fails(tmp_path, python, scene):
    report, truth = disturb(tmp_path, python, scene, status=1)

    assert truth == {"survived": True}
    assert "calls" in report["estimated"]
    assert "never took the hook" in " ".join(report["notes"])


@on([DEBIAN, CONDA_314])
def test_leaving_does_not_make_the_collector_skip_the_programs_callback(tmp_path, python):
    with traceable(python, "disturbances", "later_gc_callback") as target:
        trace_one_round(tmp_path, target, Feed(python, "hook"))

        assert target.go() == {"phases": ["start", "stop"]}


@pytest.mark.untimed
def test_a_program_that_clears_gc_callbacks_gets_a_note(tmp_path):
    capture, result = trace_command(
        tmp_path, [CONDA_314.path, "-c", "import gc; gc.callbacks.clear()"]
    )

    assert "removed the hook from gc.callbacks" in result.stderr
    assert "gc" in capture.report["estimated"]


@on([Python("3.8"), DEBIAN])
@pytest.mark.parametrize("ending", ["os._exit(0)", "pitviper.stop()"])
@pytest.mark.untimed
def test_a_brief_run_of_cprofile_is_noticed_however_soon_the_trace_ends(tmp_path, python, ending):
    program = f"import cProfile, os, pitviper; cProfile.Profile().runcall(len, ''); {ending}"
    capture, _ = trace_command(tmp_path, [python.path, "-c", program])

    assert "calls" in capture.report["estimated"]


@on([DEBIAN])
@pytest.mark.untimed
def test_other_functions_named_like_cprofiles_are_no_alarm(tmp_path, python):
    capture, _ = trace_command(
        tmp_path, [python.path, "-c", "import gc; gc.disable(); gc.enable()"]
    )

    assert "calls" not in capture.report["estimated"]


def test_after_an_unreadable_batch_tracing_goes_on_and_every_call_is_accounted_for(tmp_path):
    capture, _ = trace_command(tmp_path, [CONDA_314.path, WORKLOADS / "unmapped_buffer.py"])
    report = capture.report
    missed_count = 10_000 + 200 - calls(report, "later") - calls(report, "meanwhile")

    assert calls(report, "later") > 5000
    # Each call has two events, but the last one's return may lie in the next batch.
    assert 0 < 2 * missed_count - 1 <= report["lost"]["events_unread"]
    assert "calls" in report["estimated"]


@pytest.mark.untimed
def test_ctrl_z_ends_an_attached_trace(tmp_path):
    with traceable(CONDA_314, "tiny_calls", 10) as target, attach(tmp_path, target) as tracing:
        target.go()

        assert calls(tracing.stop(signal.SIGTSTP).report, "tiny") == 10


@pytest.mark.untimed
def test_a_script_without_its_interpreter_gets_the_advice(tmp_path):
    assert (
        "-- python app.py" in run_pitviper("trace", "--", "app.py", status=1, cwd=tmp_path).stderr
    )


@on([Python("3.9"), DEBIAN])
@pytest.mark.untimed
def test_a_collection_at_a_threads_first_call_leaves_its_stack_right(tmp_path, python):
    """With --tasks the hook allocates there. One of these margins makes that collect."""
    program = """if 1:
        import _thread, asyncio, gc, pitviper
        async def nothing(): pass
        def work(done): done.release()
        asyncio.run(nothing())
        pitviper.start()
        kept = []
        for margin in list(range(-3, 8)) * 5:
            done = _thread.allocate_lock()
            done.acquire()
            gc.set_threshold(0)
            held = [{} for _ in range(100)]  # A dict from the free list starts no collection.
            gc.set_threshold(gc.get_count()[0] + margin)
            _thread.start_new_thread(work, (done,))
            done.acquire()
            kept.append(held)
    """
    capture, _ = trace_command(tmp_path, [python.path, "-c", program], "--tasks", "--paused")

    assert capture.function("work")["primitive_calls"] == 55
    assert "calls" not in capture.report["estimated"]
