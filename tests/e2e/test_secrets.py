"""No secret of a command line is in anything that pitviper stores, shows or sends."""

import base64
import gzip
import json
import re

import pytest

from harness.agent import ANY_PORT, Agent, capture_paths
from harness.capture import Capture, body_of, run_pitviper
from harness.environment import DEBIAN, WORKLOADS
from harness.processes import Target
from harness.pushing import DIRECT
from harness.pyroscope import Pyroscope
from harness.trace_builder import Trace

pytestmark = pytest.mark.untimed

SECRET = "hush"
ARGUMENTS = ["--password", "a hush", "--port", "80", "db://me:hush@host/shop", "KEY=hush"]
MASKED = "--password *** --port 80 db://***@host/shop KEY=***"
FORMATS = ["collapsed", "pprof", "speedscope", "pstats", "callgrind", "chrome", "html", "capture"]


def unpacked(path):
    """With whatever is compressed in it laid open."""
    data = path.read_bytes()
    if data.startswith(b"\x89PVP"):
        return body_of(path)
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    packed = re.compile(rb"H4sI[\w+/=]+")
    return packed.sub(lambda match: gzip.decompress(base64.b64decode(match[0])), data)


@pytest.fixture
def old_capture(tmp_path):
    """As releases that masked nothing wrote it."""
    trace = Trace()
    trace.process(7, command=f"python app.py {' '.join(ARGUMENTS)}").run("serve", 5000)
    trace.process(8, command="python -c login('--user', 'hush') --port 80").run("login", 5000)
    # A sum of captures keeps the command from before an exec, which nothing refers to.
    trace.string("env KEY=hush python")
    own = trace.string("pitviper agent --push https://me:hush@host")
    trace.save(path := tmp_path / "old.pvp", damage=lambda text: f"{text} command_line: {own}")
    assert body_of(path).count(SECRET.encode()) == 6
    return path


@pytest.fixture
def target():
    source = f"import runpy; runpy.run_module('simple', run_name='__main__')  # {SECRET}"
    with Target([DEBIAN.path, "-c", source, *ARGUMENTS], cwd=WORKLOADS) as started:
        yield started


def test_an_old_capture_is_masked_as_it_is_read(old_capture):
    commands = [process["command"] for process in Capture(old_capture).report["processes"]]

    assert commands == [f"python app.py {MASKED}", "python -c ***"]
    for view in ([], ["--json"], ["--by", "process"], ["--by", "command"]):
        shown = Capture(old_capture).text(*view)
        assert "app.py --password ***" in shown and SECRET not in shown
    refusal = run_pitviper("report", old_capture, "--where", "command=x", status=1).stderr
    assert SECRET not in refusal


@pytest.mark.parametrize("form", FORMATS)
def test_no_export_of_an_old_capture_has_a_secret(form, old_capture, tmp_path):
    run_pitviper("export", old_capture, "-f", form, "-o", tmp_path / "out")
    content = unpacked(tmp_path / "out")

    assert b"serve" in content and SECRET.encode() not in content
    assert (b"app.py --password ***" in content) == (form in ("chrome", "html", "capture"))


def test_no_diff_of_an_old_capture_has_a_secret(old_capture, tmp_path):
    result = run_pitviper("diff", old_capture, old_capture, "--json", "-o", tmp_path / "page")
    content = result.stdout.encode() + unpacked(tmp_path / "page")

    assert b"serve" in content and SECRET.encode() not in content


def test_the_commands_in_py_spys_stacks_are_masked():
    stacks = f'process 7:"python app.py {" ".join(ARGUMENTS)}";serve (app.py:5) 3\n'
    (process,) = json.loads(run_pitviper("report", "-", "--json", input=stacks).stdout)["processes"]

    assert process["command"] == f"python app.py {MASKED}"


@pytest.mark.parametrize("verb", ["record", "trace"])
def test_a_capture_stores_no_secret_of_the_command_or_of_pitviper(bpf, verb, tmp_path):
    command = [
        "env",
        "TOKEN=hush",
        DEBIAN.path,
        "-c",
        "import time; time.sleep(0.2)  # hush",
        *ARGUMENTS,
    ]
    result = run_pitviper(verb, "-o", "a.pvp", "--", *command, cwd=tmp_path)
    body = body_of(tmp_path / "a.pvp").decode(errors="replace")

    assert SECRET not in body + result.stderr
    assert f"{verb} -o a.pvp -- env TOKEN=*** {DEBIAN.path} -c *** {MASKED}" in body
    (process,) = Capture(tmp_path / "a.pvp").report["processes"]
    assert process["command"] == f"{DEBIAN.path} -c *** {MASKED}"


@pytest.mark.parametrize("command", [["dump"], ["dump", "--json"], ["top", "-d", "200ms"]])
def test_a_live_view_shows_no_secret(bpf, command, target):
    result = run_pitviper(*command, "-p", target.pid)

    assert "-c *** --pa" in result.stdout
    assert SECRET not in result.stdout + result.stderr


def test_doctor_shows_no_secret(bpf, target):
    result = run_pitviper("doctor", "-p", target.pid)

    assert str(target.pid) in result.stdout and SECRET not in result.stdout + result.stderr


def test_an_argument_that_is_cut_is_left_out(ptrace):
    source = "print('{}', flush=True); input()"
    with Target([DEBIAN.path, "-c", source, "run", f"me:{SECRET * 1000}@host"]) as target:
        dump = json.loads(run_pitviper("dump", "-p", target.pid, "--json").stdout)

    assert dump["processes"][0]["command"] == f"{DEBIAN.path} -c *** run"


def test_the_agent_stores_serves_and_pushes_no_secret(bpf, target, tmp_path):
    options = ["-p", target.pid, "--dir", tmp_path / "captures", "--interval", "100ms"]
    with Pyroscope() as server:
        url = server.start().url
        options += ["--listen", ANY_PORT, "--push", url.replace("://", f"://me:{SECRET}@")]
        with Agent(*options, env=DIRECT) as agent:
            pages = agent.await_growth("push_sent_total").text + agent.get("/healthz").text
            agent.stop()
    stored = b"".join(map(body_of, capture_paths(tmp_path / "captures")))
    pushed = b"".join(map(unpacked, server.save(tmp_path, "wall")))

    assert f"--push {url.replace('://', '://***@')}".encode() in stored
    assert MASKED.encode() in stored and b"simple.py" in pushed
    assert SECRET.encode() not in stored + pushed + (pages + agent.log).encode()


def test_a_misplaced_url_is_not_repeated_whole():
    result = run_pitviper("agent", f"https://me:{SECRET}@127.0.0.1", status=2)

    assert "pitviper agent -- https://***@127.0.0.1 ..." in result.stderr
