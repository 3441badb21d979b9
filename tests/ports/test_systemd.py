"""The .deb and its unit, under Debian's systemd and on Debian's kernels as they come."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.environment import DEPS, ROOT

sys.path.insert(0, str(Path(__file__).parents[1] / "vm"))
from guest import run_in_guests

# It runs the checks after the boot, as a service of its own.
CHECKS_UNIT = """[Service]
Type=oneshot
ExecStart=/bin/sh -x /checks.sh
StandardOutput=tty
StandardError=tty
TTYPath=/dev/console
"""
SYS_ADMIN, SYSLOG = 21, 34


def add_debian(root):
    system = root / "debian"
    subprocess.run(["cp", "--archive", DEPS / "debian-root", system], check=True)
    shutil.copy(next((ROOT / "build").glob("pitviper_*_amd64.deb")), system / "pitviper.deb")
    shutil.copy(Path(__file__).with_name("systemd_checks.sh"), system / "checks.sh")
    (system / "etc/systemd/system/checks.service").write_text(CHECKS_UNIT)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    scripts = {version: ["enter_debian"] for version in ("6.1", "6.12")}
    return run_in_guests(tmp_path_factory.mktemp("systemd"), scripts, add_debian, memory="2G")


def read(results, version, name):
    return (results[version] / name).read_text()


def held(results, version, name):
    mask = int(read(results, version, name).split()[1], 16)
    return [bit for bit in (SYS_ADMIN, SYSLOG) if mask >> bit & 1]


def names(results, version, name):
    return {function["name"] for function in json.loads(read(results, version, name))["functions"]}


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_the_unit_starts_as_shipped_records_and_stops(results, version):
    assert read(results, version, "paranoid") == "3\n"
    assert read(results, version, "after_install") == "inactive\n"
    assert "crunch" in names(results, version, "history.json") & names(
        results, version, "folder.json"
    )
    assert read(results, version, "health").startswith("ok\n")
    assert read(results, version, "result") == "Result=success\n"
    assert "warning" not in read(results, version, "log")


def test_it_keeps_sys_admin_only_where_the_gc_probes_need_it(results):
    assert [held(results, version, "capabilities") for version in results] == [[SYS_ADMIN], []]
    for version in results:
        generations = json.loads(read(results, version, "folder.json"))["gc"]["generations"]
        assert sum(generation["pauses"] for generation in generations) > 0


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_kernel_frames_have_names(results, version):
    assert "do_syscall_64" in names(results, version, "kernel.json")


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_the_tighter_set_works_only_where_perf_events_are_allowed(results, version):
    assert "CAP_SYS_ADMIN" in read(results, version, "refusal")
    assert held(results, version, "tighter_capabilities") == []


@pytest.mark.parametrize("version", ["6.1", "6.12"])
def test_removing_the_package_stops_it(results, version):
    assert read(results, version, "after_removal") == "inactive\n"
