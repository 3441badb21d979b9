"""A signal saves the recording, and reaches a launched command exactly once."""

import json
import os
import re
import resource
import signal
import subprocess
from contextlib import contextmanager
from signal import SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

import pytest

from harness.agent import ANY_PORT, Agent, capture_paths, status_of
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, PITVIPER, TIMEOUT_S
from harness.native import build
from harness.processes import Child, Recording, until, workload, workload_command
from harness.signal_log import KERNEL, SignalLog
from harness.sudo import AS_USER, users_home, with_sudo_rules
from harness.tmux import Terminal

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

VERBS = {
    "record": ["record", "-o", "a.pvp"],
    "trace": ["trace", "-o", "a.pvp"],
    "top": ["top"],
    "agent": ["agent", "--dir", "captures"],
}
HARMLESS = {"KILL", "STOP", "TSTP", "TTIN", "TTOU", "CONT", "CHLD", "URG", "WINCH"}
FATAL = [number for number in signal.Signals if number.name[3:] not in HARMLESS]

on_each_verb = pytest.mark.parametrize("verb", VERBS)


@contextmanager
def launched(folder, verb="record", *arguments, before=(), program=PITVIPER, **options):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with (
        SignalLog(folder, *arguments) as log,
        Child(
            [*before, program, *VERBS[verb], *log.command], cwd=folder, **quiet, **options
        ) as job,
    ):
        log.await_start()
        yield job, log
        job.process.wait(TIMEOUT_S)


def numbers(received):
    return [number for number, _ in received]


@on_each_verb
def test_each_kind_of_sender_reaches_the_command_once(verb, tmp_path):
    with launched(tmp_path, verb) as (job, log):
        os.kill(job.pid, SIGTERM)
        log.await_signals(1)
        os.killpg(job.pid, SIGINT)
        log.await_signals(2)
        # As systemd does: the main process, and then the others of the cgroup.
        os.kill(job.pid, SIGQUIT)
        os.kill(log.pid, SIGQUIT)
        log.await_signals(3)
        received = log.finish()

    assert received == [(SIGTERM, job.pid), (SIGINT, os.getpid()), (SIGQUIT, os.getpid())]
    assert job.process.returncode == 0


@pytest.mark.parametrize(
    ("verb", "arguments"), [*((verb, []) for verb in VERBS), ("record", ["setsid"])], ids=str
)
def test_timeout_reaches_the_command_once(verb, arguments, tmp_path):
    with launched(tmp_path, verb, *arguments, before=["timeout", "1h"]) as (timeout, log):
        os.kill(timeout.pid, signal.SIGALRM)
        log.await_signals(1)
        assert numbers(log.finish()) == [SIGTERM]


def test_systemd_reaches_a_command_outside_the_group_once(tmp_path):
    with launched(tmp_path, "record", "setsid") as (job, log):
        os.kill(job.pid, SIGTERM)
        os.kill(log.pid, SIGTERM)
        assert log.finish() == [(SIGTERM, os.getpid())]


def test_in_a_pid_namespace_a_sender_outside_it_reaches_the_command_once(tmp_path):
    container = ["unshare", "--pid", "--fork", "--mount-proc"]
    with (
        SignalLog(tmp_path) as log,
        Child([*container, PITVIPER, *VERBS["record"], *log.command], cwd=tmp_path) as job,
    ):
        until(log.lines)
        pitviper_pid = only_child(job.pid)
        os.kill(pitviper_pid, SIGTERM)
        log.await_signals(1)
        # pitviper can't see a sender outside wait for a CPU, and so would allow only 100 ms between
        # the two copies. It is stopped until both have been sent.
        os.kill(pitviper_pid, signal.SIGSTOP)
        until(lambda: status_of(pitviper_pid)["State"][0] == "T")
        os.kill(pitviper_pid, SIGINT)
        os.kill(only_child(pitviper_pid), SIGINT)
        os.kill(pitviper_pid, signal.SIGCONT)
        assert log.finish(through=pitviper_pid) == [(SIGTERM, 1), (SIGINT, 0)]


def only_child(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(children.read())


def test_deliberate_repeats_all_arrive(tmp_path):
    with launched(tmp_path) as (job, log):
        for count, send in enumerate([os.killpg, os.killpg, os.kill, os.kill], 1):
            send(job.pid, SIGTERM)
            log.await_signals(count)
        os.kill(job.pid, signal.SIGRTMIN)
        os.kill(job.pid, signal.SIGRTMIN)
        assert numbers(log.finish()) == 4 * [SIGTERM] + 2 * [signal.SIGRTMIN]


def test_every_signal_is_passed_on_but_the_agents_own(tmp_path):
    sent = sorted({*FATAL, signal.SIGWINCH} - {signal.SIGRTMAX})
    with launched(tmp_path, "agent") as (job, log):
        for number in sent:
            os.kill(job.pid, number)
        assert sorted(numbers(log.finish())) == [number for number in sent if number != SIGUSR1]


def test_what_the_command_tells_its_parent_does_not_come_back(tmp_path):
    with launched(tmp_path, "record", "tell-parent") as (_, log):
        until((tmp_path / "a.pvp").exists)
        assert log.finish() == []


def test_pitvipers_own_cpu_limit_saves_and_spares_the_command(tmp_path):
    with launched(tmp_path) as (job, log):
        resource.prlimit(job.pid, resource.RLIMIT_CPU, (0, resource.RLIM_INFINITY))
        # The kernel checks the limit at a tick that finds pitviper running.
        until(lambda: os.kill(job.pid, signal.SIGCHLD), lambda _: (tmp_path / "a.pvp").exists(), 0)
        assert log.finish() == []


@pytest.mark.parametrize("verb", ["record", "agent"])
def test_a_hung_disk_does_not_hold_a_signal_back(verb, tmp_path):
    stall = tmp_path / "stall"
    library = build("awkward_disk.c", tmp_path / "awkward_disk.so", "-D_GNU_SOURCE")
    hung_disk = {"LD_PRELOAD": str(library), "STALL": str(stall)}
    with launched(tmp_path, verb, env=hung_disk) as (job, log):
        stall.touch()
        os.kill(job.pid, SIGTERM)
        assert log.finish() == [(SIGTERM, job.pid)]
        assert list(tmp_path.rglob("*.pvp")) == []
        stall.unlink()

    assert job.process.returncode == 0
    assert Capture(*tmp_path.rglob("*.pvp")).thread("MainThread")


def test_a_stopped_pitviper_neither_stops_the_command_nor_repeats_a_signal(tmp_path):
    with launched(tmp_path) as (job, log):
        os.kill(job.pid, signal.SIGSTOP)
        os.waitpid(job.pid, os.WUNTRACED)
        os.killpg(job.pid, SIGTERM)
        log.await_signals(1)
        os.kill(job.pid, signal.SIGCONT)
        assert log.finish() == [(SIGTERM, os.getpid())]


@on_each_verb
def test_a_killed_pitviper_leaves_the_command_running(verb, tmp_path):
    with launched(tmp_path, verb, env={"TMPDIR": str(tmp_path)}) as (job, log):
        job.process.kill()
        job.process.wait()
        assert log.finish(through=log.pid) == []


@pytest.mark.parametrize("sender", ["kill", "group", "timeout", "systemd"])
def test_sudo_in_between_adds_no_copy(sender):
    """Without a terminal sudo has no pty, so it shares the group and also relays."""
    with users_home() as home:
        timeout = ["timeout", "1h"] if sender == "timeout" else []
        before = [*with_sudo_rules(home), *AS_USER, *timeout, "sudo"]
        with launched(home, before=before, program="./pitviper") as (job, log):
            if sender == "group":
                os.killpg(job.pid, SIGTERM)
            elif sender == "systemd":
                for pid in (job.pid, log.pitviper_pid, log.pid):
                    os.kill(pid, SIGTERM)
            else:
                os.kill(job.pid, signal.SIGALRM if timeout else SIGTERM)
            log.await_signals(1)
            assert numbers(log.finish()) == [SIGTERM]


@pytest.mark.parametrize("verb", ["record", "top"])
@pytest.mark.parametrize("sudo", [None, "use_pty", "!use_pty"])
def test_a_terminals_keys_reach_the_command_once(verb, sudo):
    with users_home() as home, Terminal(home) as terminal, SignalLog(home) as log:
        before = [*with_sudo_rules(home, sudo), *AS_USER, "sudo"] if sudo else []
        terminal.run(*before, "./pitviper", *VERBS[verb], *log.command)
        log.await_start()
        for count, key in enumerate(["C-c", "C-\\"], 1):
            terminal.press(key)
            log.await_signals(count)
        sender = log.pitviper_pid if verb == "top" else KERNEL

        assert log.finish() == [(SIGINT, sender), (SIGQUIT, sender)]
        terminal.finish()


@pytest.mark.parametrize("sudo", [None, "use_pty", "!use_pty"])
def test_ctrl_z_and_fg_and_a_kill_of_the_job(sudo):
    with users_home() as home, Terminal(home) as terminal, SignalLog(home) as log:
        before = [*with_sudo_rules(home, sudo), *AS_USER, "sudo"] if sudo else []
        terminal.run(*before, "./pitviper", *VERBS["record"], *log.command)
        log.await_start()
        terminal.press("C-z")
        terminal.wait_for("Stopped")
        until(lambda: status_of(log.pid)["State"][0] == "T")
        terminal.enter("fg")
        until(lambda: status_of(log.pid)["State"][0] == "S")
        os.killpg(terminal.job_pid, SIGTERM)
        log.await_signals(1)

        assert numbers(log.finish()) == [SIGTERM]
        terminal.finish()


@pytest.mark.parametrize("verb", ["record", "top"])
def test_a_hang_up_saves_and_reaches_the_command_once(verb, tmp_path):
    with Terminal(tmp_path) as terminal, SignalLog(tmp_path) as log:
        # The kernel tells only the session's leader, which pitviper is under ssh -t.
        terminal.run("exec", PITVIPER, *VERBS[verb], *log.command)
        log.await_start()
        terminal.wait_for("MainThread" if verb == "top" else "recording process")
        terminal.tmux("kill-server")
        log.await_signals(1)

        assert log.finish() == [(SIGHUP, log.pitviper_pid)]
        assert Capture(*until(lambda: list(tmp_path.glob("[ap]*.pvp")))).thread("MainThread")


def test_the_command_and_the_rest_of_a_pipeline_share_the_terminal(tmp_path):
    reader = "| { read first; read second < /dev/tty; echo got $first $second; }"
    with Terminal(tmp_path) as terminal:
        command = ["--", DEBIAN.path, "-uc", "print(input())"]
        terminal.run(PITVIPER, *VERBS["record"], *command, suffix=reader)
        terminal.wait_for("recording process")
        terminal.enter("one\rtwo")
        terminal.wait_for("got one two")


@pytest.fixture(scope="module")
def parked():
    with workload(DEBIAN, "parked") as target:
        yield target


@pytest.mark.parametrize("number", FATAL, ids=lambda number: number.name)
def test_every_signal_that_would_end_pitviper_saves_first(number, parked, tmp_path):
    with Recording(tmp_path / "a.pvp", "-p", parked.pid) as recording:
        assert recording.stop(number).thread("on_pipe")


def test_a_signal_to_both_halves_of_the_agent_saves_the_open_interval(parked, tmp_path):
    with Agent("-p", parked.pid, "--dir", tmp_path, "--listen", ANY_PORT) as agent:
        os.kill(agent.network_pid, SIGQUIT)
        assert agent.metrics().sum("network_restarts_total") == 0
        agent.stop(SIGQUIT)

    assert Capture(*capture_paths(tmp_path)).thread("on_pipe")


@pytest.mark.parametrize(("ending", "saved_cnt"), [(SIGUSR1, 1), ("C-c", 0)], ids=str)
def test_top_saves_unless_its_user_quits(ending, saved_cnt, parked, tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.run(PITVIPER, "top", "-p", parked.pid)
        terminal.wait_for("on_pipe")
        if saved_cnt:
            os.kill(terminal.job_pid, ending)
        else:
            terminal.press(ending)
        closing = terminal.finish()

    paths = list(tmp_path.glob("*.pvp"))
    assert len(paths) == saved_cnt
    assert all(path.name in closing and Capture(path).thread("on_pipe") for path in paths)


def test_a_signal_that_was_ignored_stays_so_and_still_reaches_the_command(tmp_path):
    with launched(tmp_path, before=["env", "--ignore-signal=HUP,USR2,QUIT,INT"]) as (job, log):
        status = status_of(job.pid)
        for number in (SIGHUP, SIGQUIT, SIGUSR2):
            assert int(status["SigIgn"][0], 16) & ~int(status["SigBlk"][0], 16) & 1 << number - 1
        os.kill(job.pid, SIGHUP)
        # A script's & ignores SIGINT, and the script then stops pitviper with kill -INT $!.
        os.kill(job.pid, SIGINT)
        until((tmp_path / "a.pvp").exists)
        assert numbers(log.finish()) == [SIGHUP, SIGINT]


@on_each_verb
def test_the_command_inherits_what_it_would_have_alone(verb, tmp_path):
    command = workload_command(DEBIAN, "inheritance", "seen")
    before = ["prlimit", "--nofile=512:4096", "sh", "-c", 'umask 7; exec "$@" 9</dev/null', "sh"]
    before += ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1,TERM"]
    subprocess.run([*before, *command], cwd=tmp_path, check=True)
    alone = json.loads((tmp_path / "seen").read_text())
    (tmp_path / "seen").unlink()
    run_pitviper(*VERBS[verb], "--", *command, program=[*before, PITVIPER], cwd=tmp_path)
    seen = json.loads((tmp_path / "seen").read_text())

    assert {**seen, "environment": None} == {**alone, "environment": None}


@pytest.mark.parametrize("verb", ["record", "agent"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_command_keeps_sudos_pty_whatever_happens_to_pitviper(verb, number):
    script = "import os; print('parent', os.getppid(), 'here'); print('heard', input())"
    with users_home() as home, Terminal(home) as terminal:
        sudo = [*with_sudo_rules(home), *AS_USER, "sudo"]
        terminal.run(*sudo, "./pitviper", *VERBS[verb], "--", DEBIAN.path, "-c", script)
        pid = int(re.search(r"parent (\d+)", terminal.wait_for(r"parent \d+ here"))[1])
        os.kill(pid, number)
        if number == signal.SIGKILL:
            until(lambda: not os.path.exists(f"/proc/{pid}"))
        else:
            until(lambda: status_of(pid)["State"][0] == "T")
        terminal.enter("this")
        terminal.wait_for("heard this")
        if number == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)
        terminal.finish(status=0 if number == signal.SIGSTOP else 128 + number)
