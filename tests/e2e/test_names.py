"""Frames and threads have the right names, however odd, deep or short-lived."""

import re

import pytest

from harness.capture import seconds
from harness.environment import DEBIAN, EVERY, STATISTICAL, on
from harness.processes import record_command, record_workload
from harness.timing import about

pytestmark = pytest.mark.usefixtures("bpf")

FRAME_LIMIT = 1024
EXPECTED_FRAME = {
    "name": lambda number: f"<made>:made_{number:03}:4",
    "file": lambda number: f"file_{number:03}.py:made:4",
    "line": lambda number: f"<made>:made:{number % 10 + 4}",
}


@pytest.mark.parametrize("differing", EXPECTED_FRAME)
@on(EVERY)
@pytest.mark.untimed
def test_functions_that_reuse_an_address_keep_their_own_names(python, differing, tmp_path):
    capture, truth = record_workload(tmp_path, python, "reused_code", differing)
    seen = set()

    for stack in capture.stacks():
        found = re.search(r":caller_(\d+):1;([^;]+);([^;]+:spin:|<sleep>)", ";".join(stack.frames))
        if found:
            assert found[2] == EXPECTED_FRAME[differing](int(found[1]))
            seen.add(found[1])
    assert len(seen) == 100
    # A free-threaded build frees code only when it collects.
    assert python.free_threaded or truth["distinct_addresses"] < 50


@on(EVERY)
@pytest.mark.untimed
def test_names_in_any_unicode_stay_text(python, tmp_path):
    capture, _ = record_workload(tmp_path, python, "odd_names")
    files = {function["name"]: function["file"] for function in capture.report["functions"]}
    frames = {frame.rsplit(":", 1)[0] for stack in capture.stacks() for frame in stack.frames}
    text = capture.text("--top", "0")

    assert files["größe"] == "/srv/päckchen/münze.py"
    assert files["計算"] == "/srv/日本語.py"
    assert files["snake_🐍"] == "/srv/🐍.py"
    assert files["semi;colon\nline\r\x1b[31m\u202e"] == "/srv/a;b\n.py"
    assert files["raw_byte"] == "/srv/caf\\xe9.py"
    assert files["long_" + "x" * 4091 + "…"] == "/srv/long.py"
    assert capture.thread("wörker \x1b]0;title\x07🐍")
    assert {"münze.py:größe", r"a,b\x0a.py:semi,colon\x0aline\x0d\x1b[31m\u202e"} <= frames
    assert r"wörker \x1b]0;title\x07🐍" in text
    assert not set(text) & set("\x1b\x07\r\u202e")

    assert ("Outer.Inner.method.<locals>.local" if python.minor >= 11 else "local") in files
    assert capture.function("hidden")["hides_traceback"]
    assert not capture.function("nearly_hidden")["hides_traceback"]


@on(STATISTICAL)
@pytest.mark.untimed
def test_a_stack_of_1000_frames_is_whole(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "deep", 1000, hz=199)
    (asleep,) = capture.stacks("--state", "sleep")
    spinning = [s for s in capture.stacks("--state", "cpu") if s.has("spin") and not s.is_wake_up]

    assert truth["frames"] == len(asleep.frames) - 1 == 1000
    assert {len(stack.frames) for stack in spinning} == {1001}
    assert {stack.names[0] for stack in [asleep, *spinning]} == {"<module>"}
    assert capture.function("descend")["total"] <= capture.report["total"]
    assert "stack_too_deep" not in capture.report["lost"]


@on(STATISTICAL)
def test_past_the_limit_truncated_keeps_the_weight(python, tmp_path):
    capture, truth = record_workload(tmp_path, python, "deep", 3000, hz=499)
    spinning = [s for s in capture.stacks("--state", "cpu") if s.has("spin") and not s.is_wake_up]

    assert {stack.frames[0] for stack in spinning} == {"<truncated>"}
    assert {len(stack.frames) for stack in spinning} == {FRAME_LIMIT + 1}
    assert seconds(spinning) == about(truth["cpu"], rel=0.15)
    assert capture.report["lost"]["stack_too_deep"] >= 100


@on(STATISTICAL)
@pytest.mark.untimed
def test_a_huge_module_that_ends_with_its_wait_has_its_lines(python, tmp_path):
    script = tmp_path / "huge.py"
    script.write_text("import time\n" + "x = len('a') + len('b')\n" * 20000 + "time.sleep(0.3)\n")
    capture, _ = record_command(tmp_path, [python.path, script])

    (asleep,) = capture.stacks("--state", "sleep")
    assert asleep.frames == ("huge.py:<module>:20002", "<sleep>")


@pytest.mark.untimed
def test_a_script_that_ends_before_its_path_is_read_has_its_folder_cut_off(tmp_path):
    """This one empties sys.path, which leaves as little to read."""
    package = tmp_path / "shop" / "cart"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import time\ndef wait():\n    time.sleep(0.3)\n")
    (tmp_path / "app.py").write_text(
        f"import sys\nsys.path.insert(0, {str(tmp_path)!r})\nimport shop.cart\n"
        "sys.path.clear()\nshop.cart.wait()\n"
    )
    capture, _ = record_command(tmp_path, [DEBIAN.path, "-P", tmp_path / "app.py"])

    assert "  shop/cart/__init__.py:wait:2\n" in capture.text("--state", "sleep")


@pytest.mark.untimed
def test_tables_show_paths_from_the_import_root(tmp_path):
    package = tmp_path / "shop" / "cart"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("import time\ndef wait():\n    time.sleep(0.3)\n")
    (tmp_path / "app.py").write_text("import shop.cart\nshop.cart.wait()\n")
    capture, _ = record_command(tmp_path, [DEBIAN.path, tmp_path / "app.py"])

    assert "  shop/cart/__init__.py:wait:2\n" in capture.text("--state", "sleep")
    assert capture.stacks("--state", "sleep")[0].frames[1] == "__init__.py:wait:3"
    assert capture.stacks("--state", "sleep", "--paths")[0].frames[1] == (
        f"{package}/__init__.py:wait:3"
    )
