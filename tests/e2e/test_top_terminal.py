"""top shares a terminal well, whatever the terminal, the names, or the way it ends."""

import os
import re
import select
import signal
import unicodedata

import pytest

from harness.environment import DEBIAN, PITVIPER, SANITIZED, TIMEOUT_S
from harness.processes import until, workload
from harness.tmux import Terminal
from harness.top import thread_rows

pytestmark = pytest.mark.usefixtures("bpf")

COLOUR = r"\x1b\[(\d+;)*[34][0-7]m"
ECHO = "import sys\nfor line in sys.stdin: print('heard', line, end='', flush=True)"


@pytest.fixture(scope="module")
def target():
    with workload(DEBIAN, "three_jobs", 0.1) as shared:
        yield shared


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path) as opened:
        yield opened


def assert_unharmed(target):
    assert target.go()["crunch"] >= 0.03


@pytest.mark.parametrize("ending", ["q", "C-c", "C-\\", signal.SIGTERM], ids=str)
@pytest.mark.untimed
def test_ending_restores_the_terminal_and_spares_the_target(terminal, target, ending):
    terminal.run(PITVIPER, "top", "-p", target.pid)
    terminal.wait_for("cruncher")
    assert terminal.read_modes() != terminal.modes

    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.job_pid, ending)

    assert "cruncher" not in terminal.finish()
    assert_unharmed(target)


@pytest.mark.parametrize("prefix", [[], ["env", "--ignore-signal=HUP"]], ids=["signal", "ignored"])
@pytest.mark.untimed
def test_a_hang_up_ends_top_and_spares_the_target(terminal, target, prefix):
    terminal.run(*prefix, PITVIPER, "top", "-p", target.pid)
    terminal.wait_for("cruncher")
    with open(os.pidfd_open(terminal.job_pid), "rb") as top:
        terminal.tmux("kill-server")
        assert select.select([top], [], [], TIMEOUT_S)[0]
    assert_unharmed(target)


@pytest.mark.untimed
def test_the_duration_ends_it_and_leaves_the_totals(terminal, target):
    terminal.run(PITVIPER, "top", "-p", target.pid, "-d", "300ms", suffix="< /dev/null")
    terminal.wait_for("UTC  Total of")

    assert thread_rows(terminal.finish())["dozer"]["id"] == target.ready["dozer"]


@pytest.mark.untimed
def test_ctrl_z_stops_top_but_not_its_command(terminal, tmp_path):
    os.mkfifo(tmp_path / "input")
    with open(os.open(tmp_path / "input", os.O_RDWR), "wb", buffering=0) as command_input:
        terminal.run(PITVIPER, "top", "--", DEBIAN.path, "-c", ECHO, suffix="< input")
        terminal.wait_for("MainThread")
        (log,) = tmp_path.glob("pitviper-*.log")
        drawing_modes = terminal.read_modes()

        terminal.press("C-z")
        terminal.wait_for("Stopped")
        terminal.finish(status=128 + signal.SIGTSTP)
        command_input.write(b"while stopped\n")
        until(log.read_text, lambda text: text == "heard while stopped\n")

        terminal.enter("bg; jobs")
        terminal.wait_for("Running")
        assert terminal.read_modes() == terminal.modes
        terminal.enter("clear; fg")
        terminal.wait_for("MainThread")
        until(terminal.read_modes, lambda modes: modes == drawing_modes)

        terminal.press("o")
        terminal.wait_for("^heard while stopped")
        terminal.press("o", "q")
        terminal.wait_for("waiting for the command to exit")
    assert "heard while stopped" in terminal.finish()


@pytest.mark.untimed
def test_a_command_neither_wrecks_the_screen_nor_loses_its_output(terminal, tmp_path):
    script = r"import sys; print('\x1b[2J\x1b]2;new\a', repr(sys.stdin.read())); sys.exit('oops')"
    printed = r"\x1b[2J\x1b]2;new\x07 ''"

    terminal.run(PITVIPER, "top", "--", DEBIAN.path, "-c", script + "  # not on the screen")
    assert "x07" not in terminal.wait_for("EXITED WITH 1", "MainThread", r"^\? help")
    terminal.press("o")
    terminal.wait_for(re.escape(printed), "^oops")
    terminal.press("Escape", "q")
    closing = terminal.finish(status=1)

    (log,) = tmp_path.glob("pitviper-*.log")
    assert sorted(log.read_text().splitlines()) == ["\x1b[2J\x1b]2;new\a ''", "oops"]
    assert f"output is in {log}" in closing and printed in closing


@pytest.mark.untimed
def test_a_commands_log_cannot_fill_the_disk(terminal, tmp_path):
    script = "for _ in range(100): print('x' * 2**20)\nprint('the end')"
    terminal.run(PITVIPER, "top", "--", DEBIAN.path, "-c", script)
    terminal.wait_for("EXITED")
    (log,) = tmp_path.glob("pitviper-*.log")

    until(lambda: log.stat().st_blocks * 512, lambda size: size < 66 << 20)
    assert log.read_bytes().endswith(b"x\nthe end\n")
    assert log.read_bytes().count(b"x") > 63 << 20


@pytest.mark.untimed
def test_a_silent_command_leaves_no_log(terminal, tmp_path):
    terminal.run(PITVIPER, "top", "--", "sleep", "0.1")
    terminal.wait_for("no Python that pitviper can read")

    terminal.finish(status=1)
    assert not list(tmp_path.glob("*.log"))


def cells(text):
    return sum(2 if unicodedata.east_asian_width(character) == "W" else 1 for character in text)


@pytest.mark.parametrize(
    ("locale", "names"),
    [
        ("C.UTF-8", ["wörker \\x1b]0;title\\x07🐍", ":計算:", ":snake_🐍:", "…xxx"]),
        ("C", [r"w\u00f6rker \x1b]0;title", r":\u8a08\u7b97:", r":snake_\U0001f40d:", "..xxx"]),
    ],
    ids=["UTF-8", "C"],
)
def test_odd_names_stay_text_at_every_size(terminal, locale, names):
    with workload(DEBIAN, "odd_names") as odd:
        terminal.run("env", f"LC_ALL={locale}", SANITIZED, "top", "-p", odd.pid)
        terminal.wait_for("MainThread")
        odd.go()
    terminal.wait_for("EXITED")
    terminal.press("x")
    whole = terminal.wait_until(lambda screen: "s saves" not in screen and "? help" in screen)

    for name in [*names, r"semi;colon\x0aline\x0d\x1b[31m\u202e", r"caf\xe9.py:raw_byte"]:
        assert name in whole
    assert whole.isascii() == (locale == "C")
    assert len({cells(line.rpartition("  [")[0]) for line in re.findall(".*  \\[.*", whole)}) == 1

    for width, height in [(2, 1), (2, 30), (200, 2), (13, 7), (61, 16)]:
        terminal.resize(width, height)
        terminal.press("?", "n", "n", "Tab", "Tab", "End", "Home", "/", "計")
        terminal.wait_until(lambda screen: screen.splitlines()[-1].startswith("F"))
        terminal.press("Escape")
        terminal.wait_until(lambda screen: not screen.splitlines()[-1].startswith("F"))
    terminal.wait_for(r"^\? help  q quit.* s save$", r"^  +self CPU +%  function$")
    terminal.resize(120, 40)
    terminal.wait_until(lambda screen: screen == whole)
    terminal.press("q")
    terminal.finish()


@pytest.mark.parametrize("no_color", ["", "1"])
@pytest.mark.untimed
def test_colour_unless_no_color(terminal, target, no_color):
    terminal.run("env", f"NO_COLOR={no_color}", PITVIPER, "top", "-p", target.pid)

    terminal.wait_for(r"cruncher .*\[_+\]", r"_ parked \d", r"your code")
    assert bool(re.search(COLOUR, terminal.screen("-e"))) == (not no_color)


@pytest.mark.parametrize(("term", "reason"), [("dumb", "can't move"), ("no-such", "not known")])
@pytest.mark.untimed
def test_a_terminal_that_cannot_draw_gets_snapshots(terminal, target, term, reason):
    terminal.run("env", f"TERM={term}", PITVIPER, "top", "-p", target.pid, "-d", "100ms")
    terminal.wait_for("UTC  Last ")

    text = terminal.finish()
    assert reason in text and "cruncher" in thread_rows(text)
