"""import pitviper: tracing only part of a program."""

import itertools
import json
import subprocess

import pytest

from harness.capture import Capture, body_of, run_pitviper, seconds
from harness.environment import CONDA_314, DEBIAN, EVERY, ROOT, WORKLOADS, clean_env, on
from harness.timing import IS_ALONE, about
from harness.tracing import HOOK_KINDS, MODULE_FOLDER, assert_exact, by, calls, trace_command


def run_scene(folder, python, *scene, options=()):
    command = [python.path, WORKLOADS / "controlled.py", *scene]
    capture, result = trace_command(folder, command, *options)
    assert_exact(capture.report)
    return capture, json.loads(result.stdout)


@on(EVERY)
def test_only_what_lies_between_start_and_stop_is_traced(tmp_path, bpf, python):
    capture, states = run_scene(tmp_path, python, "start_and_stop", options=["--paused"])

    assert states == [False, True, False, True, False]
    assert (calls(capture.report, "wanted"), calls(capture.report, "unwanted")) == (100, 0)
    if IS_ALONE:
        # A sleep's timer starts a little before the thread leaves its CPU.
        assert 0.099 < capture.report["states"]["sleep"] / 1e9 < 0.2
        assert capture.report["states"]["cpu"] / 1e9 < 0.05
    assert {s.names[:2] for s in capture.stacks() if s.has("<sleep>")} == {
        ("<module>", "start_and_stop")
    }


@by(HOOK_KINDS)
def test_start_and_stop_reach_every_thread(tmp_path, bpf, feed):
    capture, _ = run_scene(tmp_path, feed.python, "other_thread", options=["--paused"])
    other = capture.view("--thread", "other")

    assert (calls(other, "wanted"), calls(other, "unwanted")) == (100, 0)
    # Its last wait goes on far into the pause.
    assert 0.045 < other["total"] / 1e9 <= sum(capture.states("MainThread").values()) + 0.001


@by(HOOK_KINDS)
def test_regions_turn_tracing_on_and_show_as_frames(tmp_path, bpf, feed):
    capture, states = run_scene(tmp_path, feed.python, "regions", options=["--paused"])
    sleeps = [s for s in capture.stacks() if s.frames[-1] == "<sleep>"]

    assert states == [True, False] * 3
    assert (calls(capture.report, "wanted"), calls(capture.report, "unwanted")) == (33, 0)
    assert {s.names[1:-1] for s in sleeps} == {("regions", "<region outer, one>", "<region inner>")}
    assert seconds(sleeps) >= 0.059
    assert capture.function("<region inner>")["calls"] == 3
    assert capture.function("<region outer; one>")["calls"] == 3


@by(HOOK_KINDS)
@pytest.mark.untimed
def test_a_region_leaves_and_enters_the_stack_with_its_coroutine(tmp_path, bpf, feed):
    capture, _ = run_scene(tmp_path, feed.python, "regions_in_tasks")

    for name, count in [("a", 3), ("b", 5)]:
        (region,) = capture.view("--children", f"<region {name}>")["children"]
        rows = {row["name"]: row.get("calls") for row in region["rows"]}
        assert rows["wanted"] == count
        assert "unwanted" not in rows
        assert region["calls"] == 1


@by(HOOK_KINDS)
def test_clear_forgets_and_save_writes_what_there_is(tmp_path, bpf, feed):
    path = tmp_path / "so far.pvp"
    capture, truth = run_scene(tmp_path, feed.python, "clear_and_save", path)
    saved = Capture(path)

    assert truth["saved"]
    assert (calls(saved.report, "wanted"), calls(saved.report, "unwanted")) == (100, 0)
    assert len(saved.report["processes"]) == 1
    assert b"only_in_child" not in body_of(path)
    assert calls(capture.report, "only_in_child") == 1
    assert path.stat().st_mode & 0o777 == 0o600
    assert (calls(capture.report, "wanted"), calls(capture.report, "unwanted")) == (1105, 0)
    # Its one long sleep began well before clear().
    assert 0 < saved.states("sleeper")["sleep"] <= truth["elapsed"]
    since_clear = (capture.report["start"] + capture.report["duration"]) / 1e9 - truth["cleared_at"]
    assert truth["at_least"] < sum(capture.states("sleeper").values()) < since_clear


@pytest.mark.untimed
def test_save_says_which_file_it_could_not_write(tmp_path, bpf):
    _, message = run_scene(tmp_path, CONDA_314, "save_nowhere")

    assert message == "[Errno 2] No such file or directory: '/nowhere/trace.pvp'"


@pytest.mark.untimed
def test_save_replaces_only_a_capture_or_an_empty_file(tmp_path, bpf):
    kept = {"app.py": "print(1)\n", "__init__.py": "", "notes": "mine"}
    for name, text in {**kept, "empty": ""}.items():
        (tmp_path / name).write_text(text)
    program = """if 1:
        import pitviper, sys
        for name in sys.argv[1:]:
            try:
                print(pitviper.save(name))
            except FileExistsError as error:
                print(error.filename)
    """
    command = [CONDA_314.path, "-c", program, *kept, "empty", "empty"]
    _, result = trace_command(tmp_path, command, cwd=tmp_path)

    assert result.stdout.split() == [*kept, "True", "True"]
    assert {name: (tmp_path / name).read_text() for name in kept} == kept
    assert {path.name for path in tmp_path.iterdir()} == {*kept, "empty", "launched.pvp"}
    assert Capture(tmp_path / "empty").report["kind"] == "traced"


@pytest.mark.untimed
def test_save_brings_a_capture_of_many_pieces_whole(tmp_path, bpf):
    program = """if 1:
        import os, pitviper
        for _ in range(10_000):
            exec(f"def f{os.urandom(8).hex()}(): pass\\n[*locals().values()][-1]()", {})
        pitviper.save("own.pvp")
    """
    trace_command(tmp_path, [CONDA_314.path, "-c", program], cwd=tmp_path)
    functions = Capture(tmp_path / "own.pvp").report["functions"]

    assert (tmp_path / "own.pvp").stat().st_size > 3 * 32768
    assert (
        sum(f["calls"] for f in functions if len(f["name"]) == 17 and f["name"][0] == "f") == 10_000
    )


def test_a_pause_is_marked_in_the_timeline(tmp_path, bpf):
    capture, _ = run_scene(
        tmp_path, CONDA_314, "start_and_stop", options=["--paused", "--timeline"]
    )
    events = json.loads(run_pitviper("export", *capture.paths, "-f", "chrome").stdout)[
        "traceEvents"
    ]
    open_us, depth = 0, 0
    for before, after in itertools.pairwise(events):
        depth += {"B": 1, "E": -1}.get(before["ph"], 0)
        open_us += after["ts"] - before["ts"] if depth and before["name"] != "<untraced>" else 0

    assert open_us == about(capture.report["total"] / 1000, rel=0.1)


@on(EVERY)
def test_with_no_tracer_the_module_does_nothing(tmp_path, python):
    program = """if 1:
        import gc, os, sys, pitviper
        pitviper.start(); pitviper.clear()
        with pitviper.region("name"):
            assert not pitviper.is_running()
        pitviper.stop()
        assert pitviper.save("trace.pvp") is False
        assert not gc.callbacks and not sys.getprofile() and len(os.listdir("/proc/self/task")) == 1
        assert "pitviper" not in open("/proc/self/maps").read().replace(sys.prefix, "")
    """
    subprocess.run(
        [python.path, "-c", program],
        env=clean_env(PYTHONPATH=str(MODULE_FOLDER)),
        cwd=tmp_path,
        check=True,
    )

    assert not list(tmp_path.iterdir())


@pytest.mark.untimed
def test_make_install_puts_a_typed_module_in_place(tmp_path, bpf):
    venv, script = tmp_path / "venv", tmp_path / "script.py"
    python = venv / "bin" / "python"
    subprocess.run([DEBIAN.path, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run(
        ["make", "-C", ROOT, "install", f"PREFIX={tmp_path}", f"PYTHON={python}"], check=True
    )
    script.write_text(
        "import pitviper\nwith pitviper.region('all'):\n    print(pitviper.__file__)\n"
        "pitviper.region(1)\n"
    )
    checked = subprocess.run(
        [DEBIAN.path, "-m", "mypy", "--strict", "--python-executable", python, script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    capture, result = trace_command(
        tmp_path, [python, script], program=[tmp_path / "bin" / "pitviper"], status=1
    )

    assert result.stdout.startswith(str(venv))
    assert capture.function("<region all>")["calls"] == 1
    assert not [f for f in capture.report["functions"] if f["name"].startswith("region.")]
    assert checked.stdout.count("error:") == 1
    assert 'incompatible type "int"; expected "str"' in checked.stdout


@pytest.mark.untimed
def test_a_trace_that_stays_paused_says_so(tmp_path, bpf):
    _, result = trace_command(tmp_path, [CONDA_314.path, "-c", "pass"], "--paused")

    assert "the program never called pitviper.start()" in result.stderr


@pytest.mark.untimed
def test_a_users_script_named_like_the_module_is_not_hidden(tmp_path, bpf):
    (tmp_path / "pitviper.py").write_text("def leaf():\n    pass\nleaf()\n")
    capture, _ = trace_command(tmp_path, [CONDA_314.path, tmp_path / "pitviper.py"])

    assert calls(capture.report, "leaf") == 1
