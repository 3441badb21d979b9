"""The agent's options, and its folder of captures."""

import os
import shutil
import signal
import stat
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from pytest import approx

from harness.agent import ANY_PORT, Agent, capture_paths, captures
from harness.capture import Capture, run_pitviper, seconds
from harness.environment import DEBIAN, PITVIPER, SANITIZED, WORKLOADS
from harness.processes import Conversation, until, workload
from harness.timing import about


def name_at(moment):
    return f"pitviper-{moment:%Y%m%dT%H%M%S}.{moment.microsecond // 1000:03}Z.pvp"


def plant(folder, minutes_ago, size):
    path = folder / name_at(datetime.now(UTC) - timedelta(minutes=minutes_ago))
    path.write_bytes(bytes(size))
    return path


def test_captures_hold_all_the_time_once_however_clients_cut_it(bpf, tmp_path):
    options = ["--dir", tmp_path, "--interval", "400ms", "--listen", ANY_PORT, "--no-auth"]
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, "-F", 499, *options, env={"TZ": "JST-9"}) as agent,
    ):
        target.send()
        for _ in range(2):
            assert agent.get("/debug/pprof/profile?seconds=0.1").status == 200
        truth = target.receive()
        until(lambda: capture_paths(tmp_path), lambda paths: len(paths) >= 2)
        agent.stop()
    paths = capture_paths(tmp_path)
    reports = [Capture(path).report for path in paths]
    whole = captures(tmp_path)
    states = whole.states(target.pid)

    assert len(paths) >= 3
    for before, after in pairwise(reports):
        assert before["start"] + before["duration"] == after["start"]
        assert before["duration"] / 1e9 == about(0.4, abs=0.15)
    for path, report in zip(paths, reports, strict=True):
        start = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=report["start"] // 1000)
        assert path.name == name_at(start)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert sum(states.values()) == approx(sum(r["duration"] for r in reports) / 1e9, abs=0.005)
    assert states["cpu"] + states["gc"] == about(truth["cpu"], rel=0.02)
    assert truth["blocked"] - 0.01 < states["sleep"] <= truth["slept"]
    computed = seconds(s for s in whole.stacks("--clock", "cpu") if s.has("compute"))
    assert computed == about(truth["computed"], rel=0.05)


@pytest.mark.untimed
def test_a_client_leaves_no_time_unknown_in_the_capture(bpf, tmp_path):
    options = ["--dir", tmp_path, "--interval", "1h", "--listen", ANY_PORT, "--no-auth"]
    with workload(DEBIAN, "rounds") as target, Agent("-p", target.pid, *options) as agent:
        target.go()
        # In these pieces it runs, to take the signal, but far too briefly for a sample.
        for signal_number in (signal.SIGSTOP, signal.SIGCONT):
            assert agent.get("/debug/pprof/profile?seconds=0.01").status == 200
            os.kill(target.pid, signal_number)
        agent.stop()
    stacks = captures(tmp_path).stacks("--state", "cpu")

    assert any(stack.has("compute") for stack in stacks)
    assert [stack for stack in stacks if stack.has("<unknown>")] == []


@pytest.mark.untimed
def test_variables_are_options_and_the_command_line_wins(bpf, tmp_path):
    variables = {
        "PITVIPER_DIR": str(tmp_path / "wanted"),
        "PITVIPER_LABEL": "zone=a,b,tier=web",
        "PITVIPER_TASKS": "true",
        "PITVIPER_ALL": "0",
        "PITVIPER_PID": "1",
        "PITVIPER_INTERVAL": "overridden, so never read",
        "PITVIPER_KEEP": "",
        # What Kubernetes sets for a Service named pitviper.
        "PITVIPER_PORT": "tcp://127.0.0.1:1",
        "PITVIPER_SERVICE_HOST": "127.0.0.1",
    }
    options = ["--interval=1h", "--label", "tier=batch", "--label", "service=named"]
    command = [DEBIAN.path, "-c", "raise SystemExit(7)"]

    run_pitviper("agent", *options, "--", *command, env=variables, status=7)
    report = captures(tmp_path / "wanted").report
    (process,) = report["processes"]

    assert {"zone": "a,b", "tier": "batch", "service": "named"}.items() <= process["labels"].items()
    assert report["frequency"] == 19
    assert "awaiting" in report["estimated"]
    assert stat.S_IMODE((tmp_path / "wanted").stat().st_mode) == 0o700


@pytest.mark.untimed
def test_retention_deletes_the_oldest_and_only_its_own(bpf, tmp_path):
    expired = plant(tmp_path, 61, 10)
    crowded_out, kept = plant(tmp_path, 50, 60_000), plant(tmp_path, 40, 60_000)
    others = [
        "incident-20200101T000000.000Z.pvp",
        "pitviper-20200101-000000.pvp",
        "pitviper-20200101T000000.000Z.pvp.gz",
        "pitviper-20200101T000000.0Z.pvp",
        "pitviper-20200231T000000.000Z.pvp",
    ]
    for name in others:
        (tmp_path / name).write_bytes(bytes(200_000))
    (tmp_path / "pitviper-20200102T000000.000Z.pvp").symlink_to(others[0])
    (tmp_path / "pitviper-20200103T000000.000Z.pvp").mkdir()
    before = set(tmp_path.iterdir())
    options = ["--dir", tmp_path, "--interval", "100ms", "--keep", "1h", "--max-size", "100K"]

    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, *options, program=[SANITIZED]) as agent,
    ):
        until(lambda: set(tmp_path.iterdir()) - before, bool)
        assert before - set(tmp_path.iterdir()) == {expired, crowded_out}

        # The agent's list of files follows what others do to the folder.
        with kept.open("ab") as file:
            file.write(bytes(60_000))
        until(lambda: plant(tmp_path, 70, 1) and kept.exists(), lambda exists: not exists)
        agent.stop()
    assert before - set(tmp_path.iterdir()) == {expired, crowded_out, kept}


@pytest.mark.untimed
def test_a_folder_has_one_agent_and_is_made_again_if_it_goes(bpf, tmp_path):
    folder = tmp_path / "captures"
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, "--dir", folder, "--interval", "100ms") as agent,
    ):
        second = run_pitviper("agent", "-p", target.pid, "--dir", folder, status=1)
        shutil.move(folder, tmp_path / "moved")
        until(lambda: capture_paths(folder), bool)
        os.kill(target.pid, signal.SIGKILL)
        agent.wait()

    assert f"another agent is writing to {folder}" in second.stderr
    assert "the target exited" in agent.log


@pytest.mark.untimed
def test_under_sudo_the_files_are_the_invoking_user_s(bpf, tmp_path):
    folder, socket = tmp_path / "captures", tmp_path / "http"
    sudo = {"SUDO_UID": "1234", "SUDO_GID": "1234"}
    with (
        workload(DEBIAN, "rounds") as target,
        Agent("-p", target.pid, "--dir", folder, "--listen", socket, env=sudo) as agent,
    ):
        assert socket.stat().st_uid == 1234
        agent.stop()

    assert [path.stat().st_uid for path in (folder, *capture_paths(folder))] == [1234, 1234]


@pytest.mark.untimed
def test_all_waits_for_python_to_start(bpf):
    # The shell's child waits for a line, and the shell becomes the agent.
    script = f'exec 3<&0; (read go; exec {DEBIAN.path} {WORKLOADS}/rounds.py) <&3 & exec "$@"'
    program = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh", PITVIPER]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    variables = {"PITVIPER_ALL": "1", "PITVIPER_LISTEN": ANY_PORT, "OTEL_SERVICE_NAME": "late"}
    with Agent("--interval", "100ms", program=program, env=variables, **pipes) as agent:
        assert agent.get("/healthz").status == 503
        Conversation(agent.process).go()
        metrics = agent.await_growth("thread_seconds_total", 0.01, service="late", state="io_wait")

    assert (metrics.sum("healthy"), metrics.sum("python_processes")) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--history", "0"], {}, "name an output: --dir DIR, --push URL or --listen ADDR"),
        (["--no-socket"], {}, "name an output"),
        (["--socket", "s", "--no-socket"], {}, "either --socket or --no-socket"),
        (["--trigger", "crash"], {}, "--trigger needs --dir"),
        (["--on-incident", "true"], {}, "--on-incident needs --dir"),
        (["--dir", "d", "--trigger", "stall"], {}, "as in 'stall>200ms'"),
        (["--dir", "d"], {"PITVIPER_TRIGGER": "crash,gc>5"}, "PITVIPER_TRIGGER takes"),
        (["--dir", "d", "--trigger", "crash", "--history", "0"], {}, "needs a history"),
        (["--dir", "d", "--trigger", "cpu>90%:2m"], {}, "after it, is longer than the history"),
        (["--dir", "d", "--trigger", "crash", "--before", "61s"], {}, "--before is longer than"),
        (["--dir", "d", "--trigger", "crash", "--after", "1m"], {}, "leaves none of the history"),
        (["--cooldown", "0"], {}, "--cooldown needs --trigger"),
        (["--history", "-1"], {}, "--history takes a time"),
        (["--history", "25h"], {}, "--history takes at most 24h"),
        (["--history-size", "63K"], {}, "--history-size takes a size from 64K to 1G"),
        (["--push-auth=hush"], {}, "has no option --push-auth."),
        (["--max-size", "1X"], {}, "--max-size takes a size of 1K or more"),
        (["--max-size", "0x1000"], {}, "--max-size takes a size of 1K or more"),
        (["--interval", "1ms"], {}, "--interval takes a time of 100ms or more"),
        (["--label", "a.b=c"], {}, "--label takes NAME=VALUE"),
        (["--label", "a="], {}, "--label takes NAME=VALUE"),
        (["--label", "region=eu,k8s.cluster=prod"], {}, "--label takes a list such as a=1,b=2"),
        ([], {"PITVIPER_LABEL": "a=1, b=2"}, "PITVIPER_LABEL takes a list such as a=1,b=2"),
        (["--label", "pid=1"], {}, "other than the built-in pid"),
        (["--label", "a=1,command=x"], {}, "other than the built-in command"),
        (["--label", "python=3"], {}, "other than the built-in python,"),
        (["--label", "python_version=3"], {}, "other than the built-in python_version"),
        (["--listen", "7464"], {}, "--listen takes HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], {}, "--listen takes HOST:PORT"),
        (["--listen", ANY_PORT, "--no-auth", "--token-file", "t"], {}, "not both"),
        (["--dir", "d", "--tenant", "t"], {}, "need --push URL"),
        (["--dir", "d", "--no-auth"], {}, "need --listen ADDR"),
        ([], {"PITVIPER_MAX_SIZE": "lots"}, "PITVIPER_MAX_SIZE takes a size of 1K or more"),
        ([], {"PITVIPER_NO_AUTH": "maybe"}, "PITVIPER_NO_AUTH takes 1 or 0, not 'maybe'"),
    ],
)
def test_wrong_usage_is_explained(tmp_path, arguments, variables, message):
    result = run_pitviper("agent", *arguments, "--", "true", env=variables, cwd=tmp_path, status=2)

    assert message in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--dir", "no/such"],
            "can't write captures in no/such: No such file or directory. Create",
        ),
        (["--dir", "file"], "can't write captures in file: Not a directory"),
        (["--listen", "./file"], "can't listen on ./file: Address already in use"),
        (["--socket", "file"], "Address already in use. Stop what has it, or give --socket"),
        (["--socket", "no/such"], "can't listen on no/such: No such file"),
        (["--socket", "s" * 108], "must be under 108 bytes"),
        (["--dir", "d", "--on-incident", "./file"], "--on-incident can't run ./file"),
        (["--dir", "d", "--on-incident", "/"], "--on-incident can't run /"),
        (["--dir", "d", "--on-incident", "echo hi"], "can't find the program 'echo hi'"),
        (["--listen", ANY_PORT, "--token-file", "none"], "can't read the token in none"),
        (["--listen", ANY_PORT, "--token-file", "file"], "in file: it has more than one line"),
        (["--listen", ANY_PORT, "--token-file", "/dev/null"], "it is empty"),
        (
            ["--push", "http://127.0.0.1:1", "--push-auth-file", "none"],
            "--push-auth-file: No such file",
        ),
    ],
)
def test_a_bad_output_fails_before_the_command_runs(tmp_path, arguments, message):
    (tmp_path / "file").write_text("hush\nhush\n")

    result = run_pitviper("agent", *arguments, "--", "touch", "ran", cwd=tmp_path, status=1)

    assert message in result.stderr
    assert "hush" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
