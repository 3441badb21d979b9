"""Reading a capture that has native and kernel frames."""

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import FIXTURES
from harness.groups import SECOND_BROWSER
from harness.viewer import Viewer, export_page

NATIVE, PLAIN = FIXTURES / "native-v5.pvp", FIXTURES / "sampled-v1.pvp"


def test_a_cut_keeps_the_mark_of_the_released_gil():
    split = Capture(NATIVE).view("--root", "inner_without_gil", "--clock", "cpu")["native"]

    assert split["gil_released"] == split["cpu"] > 0
    assert "GIL released" in Capture(NATIVE).text("--root", "inner_without_gil")


def test_a_sum_with_a_plain_capture_has_no_split_and_says_why():
    report = Capture(NATIVE, PLAIN).report

    assert "native" not in report
    assert any("differ in --native" in note for note in report["notes"])


def test_diff_refuses_a_plain_capture_beside_it():
    assert "same flags" in run_pitviper("diff", PLAIN, NATIVE, status=1).stderr


@pytest.mark.parametrize("name", ["space::Box<int>::spin", "spin"])
def test_collapsed_names_with_pairs_of_colons_are_read_whole(tmp_path, name):
    (tmp_path / "a.txt").write_text(f"tid:1;a.py:f:1;lib.so:{name}:0 5\n")
    places = {(f["file"], f["name"]) for f in Capture(tmp_path / "a.txt").report["functions"]}

    assert places == {("a.py", "f"), ("lib.so", name)}


def test_collapsed_native_frames_are_in_their_callers_bucket(tmp_path):
    frames = "shop/app.py:f:1;libz.so.1:deflate:0;[kernel]:do_syscall_64:0"
    (tmp_path / "a.txt").write_text(f"tid:1;{frames} 5\n")
    buckets = Capture(tmp_path / "a.txt").view("--buckets")["buckets"]

    assert [name for name, time in buckets.items() if time] == ["shop"]


@SECOND_BROWSER
@pytest.mark.parametrize(
    ("root", "colour"), [("inner_with_gil", "frame-native"), ("do_syscall_64", "frame-kernel")]
)
def test_the_viewer_colours_frames_by_kind(browser, tmp_path, root, colour):
    page = export_page(tmp_path, Capture(NATIVE), "--root", root)
    viewer = Viewer(browser, page)

    assert viewer.frame_colour(1, 0.2) == viewer.colour(colour)
    assert viewer.colour("frame-native") != viewer.colour("frame-kernel")
