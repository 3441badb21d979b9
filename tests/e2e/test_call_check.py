"""The lint that keeps calls between files going one way must be able to fail."""

import shutil
import subprocess
import sys

import pytest

from harness.environment import ROOT, TIMEOUT_S


def function(name, *callees):
    declarations = "".join(f"void {callee}(void);" for callee in callees)
    calls = "".join(f"{callee}();" for callee in callees)
    return f"{declarations} void {name}(void) {{ {calls} }}"


SOUND_TREE = {
    "cli/run.c": function("run", "load", "say"),
    "kernel/load.c": function("load", "say"),
    "util/say.c": function("say", "in_a_library"),
    "hook/event.c": function("on_event", "emit"),
    "hook/thread.c": function("emit"),
}


def build(root, files):
    for name, text in files.items():
        source = root / "userspace" / name
        program, flags = ("hook", ["-flto"]) if name.startswith("hook/") else ("release", [])
        target = (root / "build" / program / "userspace" / name).with_suffix(".o")
        for path in source, target:
            path.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
        subprocess.run(["cc", *flags, "-c", source, "-o", target], timeout=TIMEOUT_S, check=True)


def check(root):
    (root / "scripts").mkdir(exist_ok=True)
    script = shutil.copy(ROOT / "scripts" / "check_calls.py", root / "scripts")
    result = subprocess.run(
        [sys.executable, script], capture_output=True, timeout=TIMEOUT_S, check=False
    )
    return result.returncode, result.stderr.decode()


def test_a_sound_tree_passes(tmp_path):
    build(tmp_path, SOUND_TREE)

    assert check(tmp_path) == (0, "")


@pytest.mark.parametrize(
    ("changes", "steps"),
    [
        pytest.param(
            {"cli/run.c": function("run", "load"), "util/say.c": function("say", "run")},
            [
                "cli/run.c -> kernel/load.c: load",
                "kernel/load.c -> util/say.c: say",
                "util/say.c -> cli/run.c: run",
            ],
            id="across folders",
        ),
        pytest.param(
            {"hook/thread.c": function("emit", "on_event")},
            ["hook/event.c -> hook/thread.c: emit", "hook/thread.c -> hook/event.c: on_event"],
            id="in the hook",
        ),
        pytest.param(
            {
                "kernel/load.c": function("load", "say") + "void (*steps[])(void) = { load };",
                "util/say.c": "extern void (*steps[])(void); void say(void) { steps[0](); }",
            },
            ["kernel/load.c -> util/say.c: say", "util/say.c -> kernel/load.c: steps"],
            id="through a table",
        ),
        pytest.param(
            {"cli/static/say.c": function("say", "load")},
            ["cli/static/say.c -> kernel/load.c: load", "kernel/load.c -> cli/static/say.c: say"],
            id="in the static build",
        ),
    ],
)
def test_a_circle_fails_and_is_named(tmp_path, changes, steps):
    build(tmp_path, SOUND_TREE | changes)

    status, errors = check(tmp_path)

    heading, *lines = errors.splitlines()
    assert status == 1 and "in a circle" in heading
    assert [line.strip() for line in lines] == steps


def test_the_recorder_reaches_the_system_only_through_the_folders_below(tmp_path):
    build(tmp_path, SOUND_TREE | {"recorder/look.c": function("look", "load", "getpid")})
    assert check(tmp_path) == (0, "")

    build(tmp_path, {"recorder/look.c": function("look", "load", "readlink")})
    status, errors = check(tmp_path)

    assert status == 1 and "recorder/look.c calls readlink" in errors


def test_the_object_of_a_deleted_source_is_ignored(tmp_path):
    build(tmp_path, SOUND_TREE | {"util/old.c": function("in_a_library", "say")})
    assert check(tmp_path)[0] == 1

    (tmp_path / "userspace/util/old.c").unlink()

    assert check(tmp_path) == (0, "")


def test_a_source_that_is_not_built_fails(tmp_path):
    build(tmp_path, SOUND_TREE)
    (tmp_path / "userspace/util/new.c").write_text(function("new"))

    status, errors = check(tmp_path)

    assert status == 1 and "util/new.o is not built" in errors
