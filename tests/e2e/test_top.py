"""What top shows, and what its keys do."""

import os
import re
import shutil
import signal
import stat

import pytest
from pytest import approx

from harness.capture import Capture, seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, require
from harness.processes import Recording, workload
from harness.timing import about
from harness.tmux import Terminal
from harness.top import FIGURES, function_rows, thread_rows, total_cpu_seconds
from harness.unprivileged import NOBODY

pytestmark = pytest.mark.usefixtures("bpf")
# Keeps the users of `ended` on one worker, so that it is made once.
SHARES_ONE_TOP = pytest.mark.xdist_group("top")


def attach(terminal, target, *prefix):
    terminal.run(*prefix, PITVIPER, "top", "-p", target.pid, "-F", 999, "--interval", "200ms")
    terminal.wait_for("MainThread")


def save_as(terminal, name):
    terminal.enter(f"S{name}")
    terminal.wait_for("^Saved ")
    return Capture(terminal.folder / name)


def reported_rows(capture, *arguments):
    """The table of `report --sort`, which has the same figures as top in the same order."""
    return function_rows(capture.text("--top", "0", *arguments))


def await_functions(terminal, expected_rows):
    assert expected_rows
    expected = list(expected_rows.items())
    return terminal.wait_until(lambda screen: list(function_rows(screen).items()) == expected)


@pytest.fixture(scope="module")
def ended(bpf, tmp_path_factory):
    """top after one round of a target that has exited, so that its figures no longer change."""
    with Terminal(tmp_path_factory.mktemp("top"), height=60) as terminal:
        with workload(DEBIAN, "three_jobs") as target:
            attach(terminal, target)
            truth = {**target.ready, **target.go()}
        terminal.wait_for("EXITED +Total of")
        yield terminal, save_as(terminal, "all.pvp"), truth


@pytest.fixture
def final(ended):
    terminal = ended[0]
    terminal.resize(120, 60)
    terminal.press("Escape", "1")
    terminal.wait_for("^Functions of all processes, by self CPU *$")
    return ended


@SHARES_ONE_TOP
def test_totals_are_what_the_workload_measured(final):
    terminal, capture, truth = final
    screen = terminal.wait_for("2 processes, 4 threads, at 999 Hz", ":crunch:", r"^\? help")
    threads = thread_rows(screen)
    duration_s = capture.report["duration"] / 1e9

    assert total_cpu_seconds(screen, "crunch") == about(truth["crunch"], rel=0.15)
    assert threads["cruncher"]["cpu"] / 100 * duration_s == about(truth["crunch"], rel=0.1)
    assert next(iter(function_rows(screen))).startswith("protocol.py:spin:")
    for name, state, mark in [("cruncher", "cpu", "#"), ("dozer", "sleep", "z")]:
        bar, states = threads[name]["bar"], capture.states(name)
        assert threads[name]["id"] == truth[name]
        assert states[state] > 0.25
        assert bar.count(mark) == approx(len(bar) * states[state] / sum(states.values()), abs=1)


@pytest.mark.parametrize(
    ("keys", "arguments"),
    [
        ("2", "--sort cpu"),
        ("3", "--sort self"),
        ("4", "--sort total"),
        ("5", "--sort name"),
        ("5r", "--sort name --reverse"),
    ],
)
@SHARES_ONE_TOP
def test_each_order_is_that_of_the_saved_capture(final, keys, arguments):
    terminal, capture, _ = final
    expected = reported_rows(capture, *arguments.split())
    figure = FIGURES[int(keys) - 1] if keys in "234" else None
    terminal.type(keys)

    if not figure:
        await_functions(terminal, expected)
        return
    # Rows that tie may come in any order.
    terminal.wait_until(
        lambda screen: (
            (rows := function_rows(screen)) == expected
            and [r[figure] for r in rows.values()] == [r[figure] for r in expected.values()]
            and f"by {figure}" in screen
        )
    )


@SHARES_ONE_TOP
def test_a_thread_or_process_narrows_the_functions(final):
    terminal, capture, truth = final

    terminal.press("5", "End")
    last = terminal.wait_for(r"^> +\d+   \w", r"^Functions of \w+ \(TID \d+\), by name")
    tid = re.search(r"^> +(\d+)", last, re.M)[1]
    await_functions(terminal, reported_rows(capture, "--sort", "name", "--thread", tid))

    terminal.press("Home", "H")
    for row, pid in enumerate(sorted([truth["pid"], truth["child"]]), 1):
        terminal.press("Home", *["Down"] * row)
        screen = await_functions(terminal, reported_rows(capture, "--sort", "name", "--pid", pid))
        assert (":grind:" in screen) == (pid == truth["child"])
        assert "MainThread" not in screen
    terminal.press("H")


@SHARES_ONE_TOP
def test_the_filter_and_lines(final):
    terminal, capture, _ = final
    rows = reported_rows(capture, "--sort", "name")
    lines = reported_rows(capture, "--sort", "name", "--lines")

    terminal.type("5/JOBS.py:qé")
    terminal.wait_for("None matches", "^Filter: JOBS.py:qé_")
    terminal.press("BSpace", "BSpace", "Enter")
    await_functions(terminal, {name: rows[name] for name in rows if "jobs.py:" in name})
    terminal.press("l")
    await_functions(terminal, {name: lines[name] for name in lines if "jobs.py:" in name})
    terminal.press("l", "Escape")
    await_functions(terminal, rows)


@SHARES_ONE_TOP
def test_scrolling_reaches_every_row(final):
    terminal, capture, _ = final
    rows = list(reported_rows(capture, "--sort", "name").items())

    terminal.resize(120, 6)
    terminal.wait_for(r"Total of.*\n PID/TID")
    terminal.press("5", "End")
    terminal.wait_for(r"^> +\d+   \w")
    terminal.press("Home", "Tab")
    for key, first in [("Down", 1), ("NPage", 3), ("End", len(rows) - 2), ("Up", len(rows) - 3)]:
        terminal.press(key)
        await_functions(terminal, dict(rows[first : first + 2]))
        terminal.wait_for(f" {first + 1}-{first + 2} of {len(rows)}$")
    terminal.press("Tab")


@SHARES_ONE_TOP
def test_help_explains_the_keys_and_bars(final):
    terminal = final[0]

    terminal.press("?")
    terminal.wait_for("^Help", "pause the display", "!!! +waits for the GIL")
    terminal.press("q")
    terminal.wait_for("cruncher")


def test_a_pause_freezes_the_display_and_loses_nothing(tmp_path):
    with Terminal(tmp_path) as terminal, workload(DEBIAN, "three_jobs") as target:
        attach(terminal, target)
        terminal.press("p")
        frozen = terminal.wait_for("PAUSED", "p resume")
        truth = target.go()
        capture = save_as(terminal, "paused.pvp")
        terminal.press("x")
        terminal.wait_until(lambda screen: screen == frozen)
        terminal.press("p", "t")
        totals = terminal.wait_for("^Total of", ":crunch:", "t recent")
        terminal.press("t")
        terminal.wait_until(lambda screen: screen.startswith("Last") and ":crunch:" not in screen)

    crunched = [stack for stack in capture.stacks("--clock", "cpu") if stack.has("crunch")]
    assert ":crunch:" not in frozen
    assert seconds(crunched) == about(truth["crunch"], rel=0.15)
    assert total_cpu_seconds(totals, "crunch") == approx(seconds(crunched), abs=0.005)
    assert sum(capture.thread("dozer")["states"].values()) == about(
        capture.report["duration"], rel=0.01
    )


def test_the_totals_are_one_long_recording_however_short_the_interval(tmp_path):
    with (
        Terminal(tmp_path) as terminal,
        workload(DEBIAN, "trickle") as target,
        Recording(tmp_path / "long.pvp", "-p", target.pid) as recording,
    ):
        terminal.run(PITVIPER, "top", "-p", target.pid, "--interval", "100ms")
        terminal.wait_for("MainThread")
        target.go()
        terminal.wait_until(lambda screen: "1 thread," in screen and "quiet" not in screen)
        target.process.stdin.close()
        terminal.wait_for("EXITED")
        saved, long = save_as(terminal, "saved.pvp"), recording.wait()

    quiet = saved.view("--thread", "quiet", "--clock", "cpu")
    unknown_ns = sum(row["self"] for row in quiet["functions"] if row["name"] == "<unknown>")
    # Only a sample that could not be read may be unknown.
    assert unknown_ns <= sum(quiet["lost"].values()) * (quiet["total"] / quiet["cpu_samples"] + 1)
    assert saved.thread("quiet")["switches"] == long.thread("quiet")["switches"]
    assert saved.states("quiet")["cpu"] == about(long.states("quiet")["cpu"], abs=0.005)
    assert saved.report["gc"]["generations"][2]["pauses"] == 1


def test_saving_replaces_nothing_and_a_failure_keeps_the_data(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with Terminal(tmp_path, width=200) as terminal, workload(DEBIAN, "three_jobs") as target:
        attach(terminal, target, "env", f"SUDO_UID={NOBODY}", f"SUDO_GID={NOBODY}")
        target.go()
        terminal.enter("Staken")
        terminal.wait_for("^Not saved: can't write taken: File exists")
        terminal.enter("Smissing/a.pvp")
        terminal.wait_for("^Not saved: .*No such file or directory. Create its folder")
        terminal.press("s", "s")
        announced = terminal.wait_for(rf"^Saved .* as {re.escape(str(tmp_path))}/pitviper-")
        terminal.press("q")
        closing = terminal.finish()

    names = re.findall(r"pitviper report (pitviper-[-\d]+\.pvp)", closing)
    assert sorted(os.listdir(tmp_path)) == sorted([*names, "taken", "tmux.socket"])
    assert len(names) == 2 and any(name in announced for name in names)
    assert (tmp_path / "taken").read_text() == "mine"
    for name in names:
        status = (tmp_path / name).stat()
        assert (status.st_uid, status.st_gid) == (NOBODY, NOBODY)
        assert stat.S_IMODE(status.st_mode) == 0o600
        assert Capture(tmp_path / name).function("crunch")["total"] > 0.25e9


def test_estimates_and_losses_are_shown(tmp_path):
    with Terminal(tmp_path) as terminal, workload(CONDA_314, "deep", 3000) as target:
        attach(terminal, target)
        target.go()
        lost = save_as(terminal, "deep.pvp").report["lost"]
        terminal.wait_for(
            r"^Losses: \d+ since the start, 0 here\. Estimated \(~\): cpu, gc\.", "~GC%"
        )
        terminal.press("t")
        terminal.wait_for(r"^Losses: [1-9]\d*\. Estimated", r"# CPU ~\d", "<truncated>")
        terminal.press("n")
        terminal.wait_for(f" {lost['stack_too_deep']}  stack_too_deep: over 1,024 frames")


def test_a_note_is_shown(tmp_path):
    pypy = shutil.which("pypy3")
    require(pypy, "pypy3")
    script = f"import subprocess; subprocess.run(['{pypy}', '-c', 'import time; time.sleep(999)'])"
    with Terminal(tmp_path, width=80) as terminal:
        terminal.run(PITVIPER, "top", "--interval", "200ms", "--", DEBIAN.path, "-c", script)
        terminal.wait_for(r"^(Note|\d notes): No Python frames: ")
        terminal.press("n")
        terminal.wait_for("^Notes", "PyPy")
        terminal.press("C-c")
        terminal.finish(status=128 + signal.SIGINT)
