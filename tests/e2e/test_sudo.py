"""Under the real sudo, a launched command is its user's, and has what that user had."""

import json
import shlex
import shutil
import subprocess

import pytest

from harness.agent import Agent
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, WORKLOADS
from harness.processes import until, workload
from harness.sudo import AS_USER, USER, users_home, with_sudo_rules
from harness.tmux import Terminal

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

COMMAND = ["python3", "inheritance.py", "seen"]
RECORD = ["./pitviper", "record", "-o", "a.pvp", "--", *COMMAND]
OTHER_UID = 1
# sudo zeroes the hard limit on core files, which root in a container may not raise again.
ODD_LIMITS = ["prlimit", "--stack=20000000:", "--nofile=999:", "--core=0"]
QUESTION = r"Use sudo\? \[Y/n\]"


@pytest.fixture
def home():
    with users_home() as folder:
        shutil.copy(WORKLOADS / "inheritance.py", folder)
        subprocess.run([DEBIAN.path, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        yield folder


def users_environment(home):
    """With some that the loader hides from sudo, and that sudo never lets through."""
    return {
        "PATH": f"{home}/venv/bin:/usr/bin",
        "HOME": str(home),
        "TERM": "xterm",
        "LANG": "C.UTF-8",
        "DATABASE_URL": "postgres://me:secret@db/shop two\nlines",
        "LD_LIBRARY_PATH": f"{home}/lib",
        "PYTHONPATH": f"{home}/src",
        "TMPDIR": f"{home}/missing",
        "EMPTY": "",
    }


def as_user(home, defaults="use_pty", **more):
    variables = {**users_environment(home), **more}
    words = [f"{name}={value}" for name, value in variables.items()]
    return [*with_sudo_rules(home, defaults), *AS_USER, "env", "-i", *words]


def run(home, *words, status=0, **options):
    return run_pitviper(*words, program=as_user(home), status=status, **options)


def take_seen(home):
    seen = json.loads((home / "seen").read_text())
    (home / "seen").unlink()
    return seen


def enter(terminal, *words, suffix=""):
    """By a file, since the line would be too long for the terminal."""
    (terminal.folder / "line").write_text(f"exec {shlex.join(map(str, words))} {suffix}")
    terminal.run("sh", "line")


@pytest.mark.parametrize("defaults", ["use_pty", "!use_pty"])
def test_the_command_runs_as_the_user_with_their_environment(home, defaults):
    with Terminal(home) as terminal:
        enter(terminal, *as_user(home, defaults), "sudo", *RECORD)
        terminal.wait_for("pitviper report")
        terminal.finish()
    seen = take_seen(home)
    status = (home / "a.pvp").stat()

    assert {*seen["ids"], status.st_uid, status.st_gid} == {USER.pw_uid, USER.pw_gid}
    assert seen["environment"] == users_environment(home)
    assert seen["prefix"] == f"{home}/venv"
    assert Capture(home / "a.pvp").report["processes"][0]["python"].startswith("3.11")


@pytest.mark.parametrize(
    ("sudo", "added"),
    [
        (["sudo", "-E"], {}),
        (["sudo", "MODE=a b", "EMPTY=full"], {"MODE": "a b", "EMPTY": "full"}),
        (["sudo", "env", "MODE=a", "timeout", "1h"], {"MODE": "a"}),
        (["sudo", "timeout", "1h"], {}),
        (["sudo", "sh", "-c", 'MODE=a "$@"; exit', "sh"], {"MODE": "a"}),
    ],
    ids=" ".join,
)
def test_what_the_user_sets_on_sudos_command_line_is_added(home, sudo, added):
    result = run(home, *sudo, *RECORD)

    assert take_seen(home)["environment"] == {**users_environment(home), **added}
    assert "root's shell" not in result.stderr


def test_a_traced_command_keeps_its_python_path_and_an_agents_loses_the_secret(home):
    run(home, "sudo", "./pitviper", "trace", "-o", "a.pvp", "--", *COMMAND)
    assert take_seen(home)["environment"]["PYTHONPATH"].endswith(f":{home}/src")
    assert Capture(home / "a.pvp").function("dump")["calls"] == 1

    agent = ["./pitviper", "agent", "--dir", "captures", "--no-socket", "--", *COMMAND]
    # Root's pitviper would refuse that frequency, if it read the user's variables.
    run(home, "PITVIPER_PUSH_AUTH=secret", "PITVIPER_FREQUENCY=x", "sudo", *agent)
    assert take_seen(home)["environment"] == {**users_environment(home), "PITVIPER_FREQUENCY": "x"}


@pytest.mark.parametrize("option", ["-s", "-i"])
def test_a_root_shells_variables_are_withheld_and_named(home, option):
    script = f"export ROOTS_TOKEN=hidden; cd {home}; {shlex.join(RECORD)}; exit $?"
    result = run(home, "SHELL=/bin/sh", "PWD=/", "sudo", option, input=script)
    seen = take_seen(home)

    assert set(seen["ids"]) == {USER.pw_uid, USER.pw_gid}
    assert seen["environment"] == {**users_environment(home), "SHELL": "/bin/sh", "PWD": str(home)}
    assert "ROOTS_TOKEN" in result.stderr and "hidden" not in result.stderr


@pytest.mark.parametrize(
    ("sudo", "uid"),
    [
        (["sudo", "env", f"SUDO_UID={OTHER_UID}", f"SUDO_GID={OTHER_UID}"], OTHER_UID),
        (["sudo", "env", "-u", "SUDO_UID"], 0),
        (["sudo", "sudo"], 0),
    ],
    ids=["another user", "root", "root's own sudo"],
)
def test_a_command_of_another_user_gets_none_of_the_environment(home, sudo, uid):
    home.chmod(0o777)
    run(home, *sudo, *RECORD)
    seen = take_seen(home)

    assert (seen["ids"][0], seen["prefix"]) == (uid, "/usr")
    assert not {"DATABASE_URL", "PYTHONPATH", "EMPTY"} & set(seen["environment"])


def test_without_the_users_environment_roots_is_not_given_either(home):
    long_gone_sudo = {"SUDO_UID": str(USER.pw_uid), "SUDO_GID": str(USER.pw_gid)}
    env = {**long_gone_sudo, "ROOTS_TOKEN": "hidden", "PATH": "/usr/bin"}
    result = run_pitviper(*RECORD[1:], cwd=home, env=env)
    environment = take_seen(home)["environment"]

    assert "ROOTS_TOKEN" not in environment and environment["HOME"] == USER.pw_dir
    assert "can't read the environment" in result.stderr


def test_the_program_is_looked_for_with_the_users_rights(home):
    (home / "private").mkdir(mode=0o700)
    (home / "private/python3").symlink_to("/bin/false")
    run(home, f"PATH={home}/private:{home}/venv/bin:/usr/bin", "sudo", *RECORD)
    named = run(home, "sudo", *RECORD[:5], "private/python3", status=1)

    assert take_seen(home)["prefix"] == f"{home}/venv"
    assert "may not enter its folder" in named.stderr


def test_the_limits_and_umask_are_those_of_the_users_shell(home):
    shell = [*ODD_LIMITS, "sh", "-c", 'umask 2; "$@"; exit', "sh"]
    run(home, *shell, *COMMAND)
    alone = take_seen(home)
    run(home, *shell, "sudo", *RECORD)

    assert {**take_seen(home), "ids": None} == {**alone, "ids": None}


@pytest.mark.parametrize("defaults", ["use_pty", "!use_pty"])
def test_after_the_offer_the_command_is_as_it_would_be_alone(home, defaults):
    before = [*as_user(home, defaults), *ODD_LIMITS]
    before += ["env", "--block-signal=USR1", "--ignore-signal=HUP"]
    redirections = "3< sudoers 5< line 9> /dev/null"
    with Terminal(home) as terminal:
        enter(terminal, *before, *COMMAND, suffix=redirections)
        until((home / "seen").exists)
        terminal.finish()
        alone = take_seen(home)
        enter(terminal, *before, *RECORD, suffix=redirections)
        terminal.wait_for(QUESTION)
        terminal.press("Enter")
        terminal.wait_for("pitviper report")
        terminal.wait_for_prompt()
    seen = take_seen(home)

    assert {**seen, "ids": None} == {**alone, "ids": None}
    assert set(seen["ids"]) == {USER.pw_uid, USER.pw_gid}
    assert len(seen["descriptors"]) == 3 and seen["prefix"] == f"{home}/venv"
    assert (home / "a.pvp").stat().st_uid == USER.pw_uid


def test_the_offer_leaves_a_pipe_to_the_command(home):
    command = [*RECORD[:5], "python3", "-c", "print('got', input())"]
    with Terminal(home) as terminal:
        enter(terminal, *as_user(home), "sh", "-c", 'echo piped | "$@"', "sh", *command)
        terminal.wait_for(QUESTION)
        terminal.enter("y")
        terminal.wait_for("got piped", "pitviper report")


@pytest.fixture(scope="module")
def roots_process():
    with workload(DEBIAN, "parked") as target:
        yield target


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        (["record", "-d", "50ms"], "pitviper report"),
        (["trace", "--via", "usdt", "-d", "50ms"], "pitviper report"),
        (["top", "-d", "50ms"], "Total of"),
        (["agent", "--no-socket"], "the agent is ready"),
        (["dump"], "parked.py:"),
        (["doctor"], "record will work here"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_each_command_makes_the_offer(home, roots_process, arguments, result):
    before = as_user(home, PITVIPER_DIR="captures")
    with Terminal(home, height=100) as terminal:
        enter(terminal, *before, "./pitviper", *arguments, "-p", roots_process.pid)
        terminal.wait_for(QUESTION)
        terminal.press("Enter")
        terminal.wait_for(result)
        if "agent" in arguments:
            terminal.press("C-c")
        terminal.finish()

    assert (home / "captures").exists() == ("agent" in arguments)


def test_capture_makes_the_offer_for_roots_agent(home, roots_process):
    with Agent("-p", roots_process.pid) as agent, Terminal(home) as terminal:
        enter(terminal, *as_user(home, PITVIPER_SOCKET=agent.socket_path), "./pitviper", "capture")
        terminal.wait_for(QUESTION)
        terminal.press("Enter")
        terminal.wait_for("of the agent's history")


def test_declining_or_having_no_terminal_gives_the_error(home):
    with Terminal(home) as terminal:
        enter(terminal, *as_user(home), *RECORD)
        terminal.wait_for(QUESTION)
        terminal.enter("n")
        terminal.wait_for("not allowed to load BPF")
        terminal.finish(status=1)
    without_terminal = run(home, *RECORD, status=1)

    assert without_terminal.stderr.startswith("pitviper: not allowed to load BPF")
    assert not (home / "seen").exists()


def test_there_is_no_offer_where_none_is_needed(home):
    granted = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    own_process = "import os; os.system(f'./pitviper dump -p {os.getpid()}')"
    # Yama would otherwise let only an ancestor read it.
    allow_any = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); "
    with Terminal(home) as terminal:
        enter(terminal, *with_sudo_rules(home), *AS_USER, *granted, "env", "PATH=/usr/bin", *RECORD)
        terminal.wait_for("pitviper report")
        enter(terminal, *as_user(home), "python3", "-c", allow_any + own_process)
        terminal.wait_for("<module>")
        enter(terminal, *as_user(home), "./pitviper", "record")
        terminal.wait_for("name a target")

        assert "Use sudo" not in terminal.finish(status=2)
