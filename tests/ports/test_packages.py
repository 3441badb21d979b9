"""Each way to install the wheel, and what the packaging tools say of it and of the .deb."""

import re
import shutil
from pathlib import Path

import pytest

from harness.environment import DEBIAN, DEPS, MUSL, ROOT
from harness.installed import (
    HIDE_CHECKOUT,
    do_the_main_job,
    in_namespace,
    new_virtualenv,
    run,
    wheel_for,
)

TOOLS = DEPS / "pypi" / "bin"
MUSL_LOADER = Path("/lib/ld-musl-x86_64.so.1")


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_wheels_pass_their_checks(machine):
    audit = " ".join(run(TOOLS / "auditwheel", "show", wheel_for(machine)).stdout.split())

    assert re.search(
        rf'consistent with the following platform tag: "manylinux_2_\d+_{machine}', audit
    )
    assert "requires no external shared libraries" in audit
    assert "PASSED" in run(TOOLS / "twine", "check", "--strict", wheel_for(machine)).stdout


def test_the_deb_passes_lintian_but_for_what_its_owner_must_choose():
    (deb,) = (ROOT / "build").glob("pitviper_*.deb")
    output = run("lintian", "--allow-root", "--fail-on=none", deb).stdout

    assert [
        line for line in output.splitlines() if not re.search("mail|maintainer", line, re.I)
    ] == []


@pytest.mark.parametrize(
    "installer", [["pipx", "install"], [TOOLS / "uv", "tool", "install"]], ids=["pipx", "uv"]
)
def test_tool_installers(installer, tmp_path, bpf):
    places = {"PIPX_HOME": "pipx", "PIPX_BIN_DIR": "bin", "UV_TOOL_DIR": "uv"}
    places |= {"UV_TOOL_BIN_DIR": "bin", "UV_CACHE_DIR": "cache"}
    env = {name: str(tmp_path / place) for name, place in places.items()}
    run(*installer, "--python", DEBIAN.path, wheel_for("x86_64"), env=env)

    do_the_main_job(in_namespace(HIDE_CHECKOUT, then=[tmp_path / "bin/pitviper"]), tmp_path)


def test_an_install_from_a_git_url(tmp_path, bpf):
    programs = new_virtualenv(tmp_path / "venv", DEBIAN.path, f"git+file://{ROOT}")

    do_the_main_job(in_namespace(HIDE_CHECKOUT, then=[programs / "pitviper"]), tmp_path)


def test_missing_packages_are_named_in_one_line(tmp_path):
    status = Path("/var/lib/dpkg/status").read_text().split("\n\n")
    kept = [entry for entry in status if not re.match("Package: (libdw-dev|cmake)\n", entry)]
    (tmp_path / "status").write_text("\n\n".join(kept))
    pip = [DEBIAN.path, "-m", "pip", "wheel", "--wheel-dir", tmp_path, ROOT]

    errors = run(*pip, env={"DPKG_ADMINDIR": str(tmp_path)}, status=1).stderr

    assert "Run: sudo apt-get install libdw-dev cmake\n" in errors
    assert "Traceback" not in errors


def test_the_wheel_in_a_root_that_has_only_a_musl_python(tmp_path, bpf):
    root = tmp_path / "root"
    shutil.copytree(MUSL.prefix, root / "python", symlinks=True)
    for folder in ("lib", "proc", "sys", "dev", "tmp"):
        (root / folder).mkdir()
    shutil.copy(MUSL_LOADER, root / "lib")
    wheel = Path(shutil.copy(wheel_for("x86_64"), root)).name
    mounts = [f"mount -n --rbind /{name} {root}/{name}" for name in ("proc", "sys", "dev")]
    inside = in_namespace(*mounts, then=["chroot", root])
    run(*inside, "/python/bin/python3.13", "-m", "venv", "--without-pip", "/venv")
    run(*inside, "/venv/bin/python", "-m", "ensurepip")
    run(*inside, "/venv/bin/python", "-m", "pip", "install", "--no-index", f"/{wheel}")

    assert not list(root.rglob("libc.so.6"))
    do_the_main_job([*inside, "/venv/bin/pitviper"], root, "/venv/bin/python")
