"""Under the real sudo, with rules that exist only in the test's own mount namespace."""

import json
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, PITVIPER, require

pytestmark = pytest.mark.usefixtures("bpf")

USER = pwd.getpwnam("nobody")
RULES = f"Defaults secure_path=/usr/bin:/bin, use_pty, !fqdn\n{USER.pw_name} ALL=NOPASSWD: ALL\n"
WHO_AM_I = (
    "import json, os, sys; print(json.dumps("
    "[os.getresuid(), os.getresgid(), os.getgroups(), os.environ['HOME'], sys.prefix]))"
)


@pytest.fixture
def home():
    require(shutil.which("sudo"), "sudo")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(PITVIPER, folder)
        (folder / "sudoers").write_text(RULES)
        subprocess.run([DEBIAN.path, "-m", "venv", "--without-pip", folder / "venv"], check=True)
        shutil.chown(folder, USER.pw_uid)
        yield folder


def sudo_record(home, search_path, *command, status=0):
    as_user = f"setpriv --reuid={USER.pw_uid} --regid={USER.pw_gid} --clear-groups"
    script = f'mount --bind sudoers /etc/sudoers && exec {as_user} env PATH={search_path} sudo "$@"'
    program = ["unshare", "--mount", "sh", "-c", script, "sh", "./pitviper"]
    return run_pitviper(
        "record", "-o", "a.pvp", "--", *command, program=program, cwd=home, status=status
    )


def test_the_command_runs_as_the_user_who_then_owns_the_capture(home):
    result = sudo_record(home, "/bin:/usr/bin", "python3", "-c", WHO_AM_I)
    uids, gids, groups, home_variable, _ = json.loads(result.stdout)
    status = (home / "a.pvp").stat()

    assert {*uids, status.st_uid} == {USER.pw_uid}
    assert {*gids, *groups, status.st_gid} == {USER.pw_gid}
    assert home_variable == USER.pw_dir
    assert Capture(home / "a.pvp").report["processes"][0]["python"].startswith("3.11")
    assert "warning" not in result.stderr


def test_a_virtualenv_that_sudo_hides_is_pointed_out(home):
    search_path = f"{home}/venv/bin:/usr/bin"
    hidden = sudo_record(home, search_path, "python3", "-c", WHO_AM_I)
    named = sudo_record(home, search_path, home / "venv/bin/python3", "-c", WHO_AM_I)
    (home / "venv/bin/only-here").symlink_to("python3")
    missing = sudo_record(home, search_path, "only-here", status=1)

    assert json.loads(hidden.stdout)[-1] == "/usr"
    assert f"your own has {home}/venv/bin/python3 first" in hidden.stderr
    assert json.loads(named.stdout)[-1] == f"{home}/venv"
    assert "warning" not in named.stderr
    assert f"sudo's PATH hides {home}/venv/bin/only-here" in missing.stderr
