"""Whatever is made from a capture is as private as that capture."""

import os
import shutil
import stat
import struct

import pytest

from harness.capture import run_pitviper
from harness.environment import FIXTURES, require
from harness.unprivileged import NOBODY

GOOD = FIXTURES / "traced-v2.pvp"
FORMATS = ["collapsed", "pprof", "speedscope", "pstats", "callgrind", "chrome", "html", "capture"]


def copy_with_mode(path, mode):
    shutil.copy(GOOD, path).chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def page_mode(folder, *inputs, umask=0o022, **options):
    run_pitviper("export", *inputs, "-f", "html", "-o", folder / "page", umask=umask, **options)
    return mode_of(folder / "page")


@pytest.mark.parametrize("command", [*(["export", "-f", f] for f in FORMATS), ["diff", GOOD]])
def test_every_output_of_a_private_capture_is_private(command, tmp_path):
    capture = copy_with_mode(tmp_path / "a.pvp", 0o600)
    (old := tmp_path / "old").touch()
    old.chmod(0o666)

    for path in (tmp_path / "new", old):
        run_pitviper(*command, capture, "-o", path, umask=0)
        assert mode_of(path) == 0o600


@pytest.mark.parametrize(
    ("modes", "umask", "expected"),
    [
        ([0o644], 0o022, 0o644),
        ([0o755], 0o077, 0o600),
        ([0o400], 0o022, 0o600),
        ([0o644, 0o640, 0o644], 0o022, 0o640),
    ],
)
def test_the_most_private_input_decides(modes, umask, expected, tmp_path):
    inputs = [copy_with_mode(tmp_path / f"{i}.pvp", mode) for i, mode in enumerate(modes)]

    assert page_mode(tmp_path, *inputs, umask=umask) == expected


@pytest.mark.parametrize(
    ("folder_mode", "file_mode", "expected"),
    [(0o755, 0o644, 0o644), (0o755, 0o600, 0o600), (0o700, 0o644, 0o600)],
)
def test_a_directory_and_its_captures_both_count(folder_mode, file_mode, expected, tmp_path):
    (folder := tmp_path / "captures").mkdir()
    folder.chmod(folder_mode)
    copy_with_mode(folder / "a.pvp", file_mode)

    assert page_mode(tmp_path, folder) == expected


def test_standard_input_counts_as_its_file_and_a_pipe_as_private(tmp_path):
    with open(copy_with_mode(tmp_path / "a.pvp", 0o640)) as stdin:
        assert page_mode(tmp_path, "-", stdin=stdin) == 0o640
    assert page_mode(tmp_path, "-", input=GOOD.read_bytes(), text=False) == 0o600


def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (tmp_path / "page").touch(0o600)

    assert page_mode(tmp_path, copy_with_mode(tmp_path / "a.pvp", 0o644)) == 0o600


def test_one_groups_rights_do_not_pass_to_another(tmp_path):
    require(os.geteuid() == 0, "root, to change a file's group")
    os.chown(capture := copy_with_mode(tmp_path / "a.pvp", 0o640), -1, NOBODY)

    assert page_mode(tmp_path, capture) == 0o600


def test_an_acl_for_one_reader_does_not_open_it_to_the_group(tmp_path):
    # The owner, one named user, the group, the mask and all others.
    entries = [(1, 6, 0), (2, 4, os.getuid()), (4, 0, 0), (0x10, 4, 0), (0x20, 0, 0)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    os.setxattr(
        capture := copy_with_mode(tmp_path / "a.pvp", 0o600), "system.posix_acl_access", acl
    )

    assert (mode_of(capture), page_mode(tmp_path, capture)) == (0o640, 0o600)


def test_under_sudo_the_user_owns_the_page(tmp_path):
    require(os.geteuid() == 0, "root, to change a file's owner")
    sudo = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}

    assert page_mode(tmp_path, copy_with_mode(tmp_path / "a.pvp", 0o600), env=sudo) == 0o600
    assert (tmp_path / "page").stat().st_uid == NOBODY


@pytest.mark.parametrize(("earlier", "expected"), [("", 0o600), ("a log\n", 0o644)])
@pytest.mark.parametrize("command", [["report"], ["export", "-f", "html"], ["diff", GOOD]])
def test_a_new_redirection_is_private_and_a_log_stays_as_it_is(
    command, earlier, expected, tmp_path
):
    (out := tmp_path / "out").write_text(earlier)
    out.chmod(0o644)
    with open(out, "a") as stdout:
        run_pitviper(*command, copy_with_mode(tmp_path / "a.pvp", 0o600), stdout=stdout)

    assert mode_of(out) == expected
    assert out.stat().st_size > len(earlier)
