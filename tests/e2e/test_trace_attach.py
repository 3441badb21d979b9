"""Getting into a running process, and leaving it as it was."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import (
    CONDA_314,
    DEBIAN,
    DEBIAN_39,
    DEBIAN_315,
    PITVIPER,
    TIMEOUT_S,
    Python,
    on,
)
from harness.obedient import has_given_back
from harness.processes import Child, Target, until, workload
from harness.progress import await_reading
from harness.tracing import (
    FEED_KINDS,
    HOOK_KINDS,
    MODULE_FOLDER,
    USDT_FEEDS,
    Feed,
    Tracing,
    assert_exact,
    attach,
    by,
    calls,
    refusal,
    trace_command,
    trace_one_round,
    traceable,
)
from harness.unprivileged import NOBODY

pytestmark = pytest.mark.usefixtures("bpf")

CONDA_311, CONDA_312 = Python("3.11"), Python("3.12")


@pytest.mark.parametrize(
    ("feed", "has_module", "words"),
    [
        (Feed(DEBIAN_39, "usdt"), False, "by CPython's function probes, which add about"),
        (Feed(DEBIAN, "usdt"), False, "by CPython's function__return probe, which adds about"),
        (Feed(DEBIAN, "auto"), True, "by the hook, which adds about"),
        (Feed(DEBIAN_315, "auto"), False, "by the hook, which adds about"),
    ],
    ids=str,
)
@pytest.mark.untimed
def test_it_says_which_feed_it_takes(tmp_path, feed, has_module, words):
    start = traceable if has_module else workload
    with (
        start(feed.python, "tiny_calls", 10) as target,
        Tracing(tmp_path / "a.pvp", "-p", target.pid, "--via", feed.via) as tracing,
    ):
        target.go()
        capture = tracing.stop()

    assert words in tracing.messages
    assert "for 10.00 s" in tracing.messages
    assert calls(capture.report, "tiny") == 10


def test_it_stops_by_itself(tmp_path):
    with traceable(CONDA_314, "echo_service", env={"IMPORT_PITVIPER": "1"}) as target:
        run_pitviper("trace", "-p", target.pid, "-d", "1500ms", "-o", tmp_path / "a.pvp")
        capture = Capture(tmp_path / "a.pvp")

        assert 1.5 <= capture.report["duration"] / 1e9 < 10
        assert calls(capture.report, "handle") > 0
        assert target.go()["wrong"] == 0


def test_a_process_that_never_wakes_is_left_with_no_request(tmp_path):
    with workload(CONDA_314, "tiny_calls", 10, stderr=subprocess.PIPE) as target:
        await_reading(target.pid)
        result = run_pitviper("trace", "-p", target.pid, "-d", "400ms", "-o", tmp_path / "a.pvp")
        target.go()
        target.process.stdin.close()

        assert target.process.stderr.read() == b""
    (stack,) = Capture(tmp_path / "a.pvp").stacks()
    assert stack.names == ("<module>", "await_go", "<I/O wait>")
    assert "when the process's main thread next runs Python code" in result.stderr


@on([Python("3.8"), CONDA_311, Python("3.13"), Python("3.13t")])
@pytest.mark.untimed
def test_with_no_way_in_it_gives_the_line_to_add(tmp_path, python):
    with workload(python, "tiny_calls", 10) as target:
        message = refusal(tmp_path, target)

    assert "Add the line 'import pitviper'" in message
    assert f"pitviper record -p {target.pid}" in message


@pytest.mark.untimed
def test_pep_768_that_is_turned_off_is_explained_and_the_module_still_works(tmp_path):
    env = {"PYTHON_DISABLE_REMOTE_DEBUG": "1"}
    with workload(CONDA_314, "tiny_calls", 10, env=env) as target:
        assert "remote debugging turned off" in refusal(tmp_path, target)
    with traceable(CONDA_314, "tiny_calls", 10, env={**env, "IMPORT_PITVIPER": "1"}) as target:
        capture, _ = trace_one_round(tmp_path, target, Feed(CONDA_314, "hook"))

    assert calls(capture.report, "tiny") == 10


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("import pitviper; ready(); signal.pause()", "signal.pause()"),
        (
            "signal.signal(signal.SIGURG, print); import pitviper; ready(); input()",
            "SIGURG left to it",
        ),
        (
            "import pitviper; signal.signal(signal.SIGURG, signal.SIG_DFL); ready(); input()",
            "SIGURG left to it",
        ),
    ],
)
@pytest.mark.untimed
def test_a_process_that_a_signal_would_disturb_is_declined(tmp_path, program, words):
    prelude = "import signal; ready = lambda: print('{}', flush=True); "
    with Target(
        [CONDA_311.path, "-c", prelude + program], env={"PYTHONPATH": str(MODULE_FOLDER)}
    ) as target:
        system_call = Path(f"/proc/{target.pid}/syscall")
        until(system_call.read_text, lambda text: text.split()[0] in ("0", "34"))

        assert words in refusal(tmp_path, target)
        assert target.process.poll() is None


@pytest.mark.parametrize(
    ("python", "words"),
    [(CONDA_311, "without --with-dtrace"), (CONDA_314, "no build of 3.12 to 3.14")],
    ids=str,
)
@pytest.mark.untimed
def test_via_usdt_is_refused_where_there_are_no_probes(tmp_path, python, words):
    with workload(python, "tiny_calls", 10) as target:
        assert words in refusal(tmp_path, target, "--via", "usdt")
    _, result = trace_command(
        tmp_path, [python.path, "-c", "print('ran')"], "--via", "usdt", status=1
    )

    assert words in result.stderr
    assert not result.stdout


@pytest.mark.untimed
def test_under_the_jit_the_probes_are_refused_and_the_hook_is_exact(tmp_path):
    with workload(DEBIAN_315, "tiny_calls", 100_000, env={"PYTHON_JIT": "1"}) as target:
        target.go()

        assert "JIT on" in refusal(tmp_path, target, "--via", "usdt")
        capture, _ = trace_one_round(tmp_path, target, Feed(DEBIAN_315, "auto"))
    assert calls(capture.report, "tiny") == 100_000


@pytest.mark.parametrize(
    ("feed", "tool"),
    [
        *((feed, "settrace") for feed in FEED_KINDS),
        *(
            (feed, "cprofile")
            for feed in (*USDT_FEEDS, Feed(CONDA_312, "hook"), Feed(CONDA_314, "hook"))
        ),
        (Feed(CONDA_314, "hook"), "late_profiler"),
    ],
    ids=str,
)
@pytest.mark.untimed
def test_another_tool_keeps_working_beside_it(tmp_path, feed, tool):
    with traceable(feed.python, "other_tools", tool) as target:
        capture, truth = trace_one_round(tmp_path, target, feed)

    assert truth["seen"] == (99 if tool == "late_profiler" else 100)
    assert calls(capture.report, "leaf") == 100
    assert_exact(capture.report)


@pytest.mark.parametrize(
    ("python", "tool", "words"),
    [
        (CONDA_311, "cprofile", "already has a profile function"),
        (CONDA_312, "all_ids", "tool ids 3 and 4"),
    ],
    ids=str,
)
def test_it_declines_where_another_tool_has_the_place(tmp_path, python, tool, words):
    with traceable(python, "other_tools", tool) as target:
        result = run_pitviper("trace", "-p", target.pid, "-o", tmp_path / "a.pvp", status=1)

        assert words in result.stderr
        assert target.go()["seen"] == 100


@on([Python("3.8"), DEBIAN])
def test_a_profiler_that_takes_the_hooks_place_works_and_is_labelled(tmp_path, python):
    with traceable(python, "other_tools", "late_profiler") as target:
        capture, truth = trace_one_round(tmp_path, target, Feed(python, "hook"))

    assert truth["seen"] == 99
    assert "calls" in capture.report["estimated"]
    assert "set a profile function of its own" in " ".join(capture.report["notes"])
    assert capture.function("<untraced>")["cpu_self"] / 1e9 > 0.08


@pytest.mark.untimed
def test_a_second_tracer_is_declined_and_the_first_goes_on(tmp_path):
    with traceable(CONDA_314, "tiny_calls", 10) as target, attach(tmp_path, target) as first:
        target.go()

        assert "another 'pitviper trace' is attached" in refusal(tmp_path, target)
        target.go()
        assert calls(first.stop().report, "tiny") == 20


def probe_semaphores(target):
    """Those of the interpreter and the hook, from memory, where readelf says that they are."""
    proc, addresses = Path(f"/proc/{target.pid}"), []
    for line in (proc / "maps").read_text().splitlines():
        span, _, offset, *_ = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        if "/pitviper-hook-" in line and not int(offset, 16):
            addresses += [start + at for at in semaphores_in(proc / f"map_files/{start:x}-{end:x}")]
    # Debian's interpreters are not position-independent.
    addresses += semaphores_in(proc / "exe")
    with open(proc / "mem", "rb") as memory:
        return [os.pread(memory.fileno(), 2, address) != b"\0\0" for address in addresses]


def semaphores_in(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return [int(address, 16) for address in re.findall(r"Semaphore: (\w+)", notes)]


@by([Feed(DEBIAN, "hook"), Feed(DEBIAN_315, "hook"), *USDT_FEEDS])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_the_target_is_left_as_it_was_and_can_be_traced_again(tmp_path, feed, ending):
    with traceable(feed.python, "echo_service") as target:
        with attach(tmp_path, target, "--via", feed.via) as tracing:
            until(lambda: feed.via == "usdt" or target.go()["left"])
            assert any(probe_semaphores(target))
            tracing.stop(ending, status=0 if ending == signal.SIGINT else -ending)
        until(lambda: not any(probe_semaphores(target)))
        until(
            lambda: not target.go()["left"] and has_given_back(target.pid, ending == signal.SIGKILL)
        )
        with attach(tmp_path, target, "--via", feed.via) as tracing:
            until(lambda: feed.via == "usdt" or target.go()["left"])
            before = target.go()["answers"]
            until(target.go, lambda state: state["answers"] > before + 5)
            report = tracing.stop().report

        assert calls(report, "fib") >= 4 * 177
        assert "<unknown>" not in [f["name"] for f in report["functions"] if f["calls"]]
        assert target.go()["wrong"] == 0


@by(HOOK_KINDS)
@pytest.mark.untimed
def test_a_launched_command_outlives_a_killed_tracer(tmp_path, feed):
    program = """if 1:
        import gc, os, sys
        print(os.getppid(), len(gc.callbacks), flush=True)
        while gc.callbacks:
            (lambda: None)()
        print("free", flush=True)
    """
    command = [PITVIPER, "trace", "-o", tmp_path / "a.pvp", "--", feed.python.path, "-c", program]
    with Child(command, stdout=subprocess.PIPE) as tracer:
        assert tracer.process.stdout.readline() == b"%d 1\n" % tracer.pid
        os.kill(tracer.pid, signal.SIGKILL)

        assert tracer.process.communicate(timeout=TIMEOUT_S)[0] == b"free\n"


@pytest.mark.untimed
def test_another_users_process_in_its_own_namespaces(tmp_path):
    """As in a container: its /run is read-only, and it sees neither our /tmp nor our PIDs."""
    program = (
        "import pitviper\ndef leaf(): pass\nwhile True: print('{}', flush=True); input(); leaf()"
    )
    script = f"""mount -t tmpfs -o ro none /run && mount -t tmpfs none /tmp && cd /tmp &&
        cp /proc/self/fd/9 pitviper.py && chmod a+r pitviper.py &&
        exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups {DEBIAN.path} -c "$0" """
    command = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", f'exec 9<"$1"; {script}']
    with Target([*command, program, MODULE_FOLDER / "pitviper.py"]) as target:
        capture, _ = trace_one_round(tmp_path, target, Feed(DEBIAN, "hook"))

        assert os.listdir(f"/proc/{target.pid}/root/tmp") == ["pitviper.py"]
    assert calls(capture.report, "leaf") == 1


def test_a_thread_that_makes_no_call_has_its_sampled_stack(tmp_path):
    program = """if 1:
        import sys, threading, time
        def spins():
            while True:
                pass
        spinner = threading.Thread(target=spins, name="spinner", daemon=True)
        spinner.start()
        print("{}", flush=True)
        sys.stdin.readline()
        clock = time.pthread_getcpuclockid(spinner.ident)
        end_s = time.clock_gettime(clock) + 0.3
        while time.clock_gettime(clock) < end_s:
            time.sleep(0.05)
        print("{}", flush=True)
        threading.Event().wait()
    """
    with Target([DEBIAN_39.path, "-c", program]) as target:
        capture, _ = trace_one_round(tmp_path, target, Feed(DEBIAN_39, "usdt"))
    names = max(
        capture.stacks("--thread", "spinner", "--clock", "cpu"), key=lambda stack: stack.seconds
    ).names

    assert (names[0], names[-1]) == ("<untraced>", "spins")
    assert "with stacks from samples" in " ".join(capture.report["notes"])
    assert_exact(capture.report)
