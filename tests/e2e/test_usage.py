import itertools
import re
import shlex

import pytest

from harness.capture import run_pitviper
from harness.unprivileged import pitviper_as_nobody

COMMANDS = [
    *("record", "trace", "top", "agent", "capture"),
    *("report", "export", "diff", "dump", "heap", "doctor"),
]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage: pitviper COMMAND"),
        ("rec", "no command 'rec'"),
        ("record", "name a target"),
        ("record --", "name a target"),
        ("record python app.py", "put -- before the command"),
        ("record -p 1 -- python", "not both"),
        ("record -p", "needs a value"),
        ("record -p 1,", "-p takes process ids"),
        ("record -p 12x", "-p takes process ids"),
        ("record -p 0", "-p takes process ids"),
        ("record -d 0 -- python", "-d takes a time above zero"),
        ("record -d 5parsecs -- python", "-d takes a time"),
        ("record -F 0 -- python", "from 1 to 10000, not '0'"),
        ("record --freq 99 -- python", "no option --freq"),
        ("record --trigger stall -- python", "as in 'stall>200ms'"),
        ("record --trigger crash, -- python", "--trigger takes a rule such as"),
        ("record --trigger crash --timeline -- python", "either --timeline or --trigger"),
        ("record --before 5s -- python", "--before needs --trigger"),
        (
            "record --history-size 1M -- python",
            "--history-size needs --timeline, --requests or --trig",
        ),
        ("record --timeline --history-size 2G -- python", "a size from 64K to 1G"),
        ("capture 30s", "capture takes only options"),
        ("capture --last soon", "--last takes a time"),
        ("capture --last 0", "--last 0 needs --next"),
        ("top", "name a target"),
        ("top -p 1 -- python", "not both"),
        ("top -p 1 --interval 99ms", "--interval takes a time of 100ms or more"),
        ("report", "name a capture"),
        ("report a --js", "no option --js"),
        ("report a --json=yes", "takes no value"),
        ("report a --top -1", "takes a whole number"),
        ("report a --clock sundial", "wall, busy, cpu or task"),
        ("report a --state busy", "one of cpu, gc, idle"),
        ("report a --clock cpu --state idle", "only the states cpu and gc"),
        ("dump", "name a running process"),
        ("dump -p 1 -- python", "name a running process"),
        ("doctor 12", "name a process with -p"),
        ("export a", "name a format"),
        ("export a -f xml", "takes collapsed"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, message):
    result = run_pitviper(*arguments.split(), status=2)

    assert message in result.stderr
    assert result.stdout == ""


def test_help_lists_the_commands():
    listed = run_pitviper("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]

    assert [line.split()[0] for line in listed.splitlines()] == COMMANDS


def test_the_version_is_one_line():
    assert re.fullmatch(r"pitviper \d+\.\d+\.\d+\n", run_pitviper("--version").stdout)


@pytest.mark.parametrize("spelling", ["-h", "--help"])
def test_a_wrong_variable_does_not_hide_the_help(spelling):
    assert "Options:" in run_pitviper("agent", spelling, env={"PITVIPER_KEEP": "ever"}).stdout


def arguments_of(example):
    words = shlex.split(example.removeprefix("sudo "), comments=True)
    assert words[0] == "pitviper"
    return list(itertools.takewhile(lambda word: word not in ("|", ">", "&&"), words[1:]))


@pytest.mark.untimed
@pytest.mark.parametrize("command", ["help", *COMMANDS])
def test_each_example_is_right_usage(command, tmp_path, bpf):
    """With no rights, files, network or other processes, each gets past usage and then fails."""
    text = run_pitviper(command, "--help").stdout.split("Examples:\n")[1].split("\n\n")[0]
    examples = [arguments_of(line.strip()) for line in text.splitlines()]
    alone = ["unshare", "--pid", "--kill-child", "--mount-proc", "--net"]

    assert examples
    assert command == "help" or {arguments[0] for arguments in examples} == {command}
    with pitviper_as_nobody() as options:
        options["program"] = [*alone, *options["program"]]
        for arguments in examples:
            run_pitviper(*arguments, status=1, cwd=tmp_path, **options)
        run_pitviper(examples[0][0], "--no-such-option", status=2, cwd=tmp_path, **options)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_options_and_examples(command):
    assert f"\n  {command} " in run_pitviper("--help").stdout
    text = run_pitviper(command, "--help").stdout
    assert f"Usage: pitviper {command}" in text and "Options:" in text and "Examples:" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--via", "ptrace", "--", "true"], "--via takes auto, usdt or hook"),
        (["--via", "usdt", "--builtins", "--", "true"], "--builtins needs the hook"),
        (["--via", "usdt", "--tasks", "--", "true"], "--tasks needs the hook"),
        (["--via", "usdt", "--paused", "--", "true"], "--paused needs the hook"),
        (["--max-timeline", "5", "--", "true"], "--max-timeline needs --timeline"),
        ([], "name a target"),
    ],
)
def test_wrong_usage_of_trace(arguments, words):
    assert words in run_pitviper("trace", *arguments, status=2).stderr
