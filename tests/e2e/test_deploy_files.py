"""What can be checked of scripts/deploy without an engine, a cluster or a running systemd."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from harness.environment import DEPLOY, PITVIPER, ROOT, require

UNIT = (DEPLOY / "pitviper.service").read_text()
CONTAINERFILE = (DEPLOY / "Containerfile").read_text().replace("\\\n", " ")


def output(*command):
    return subprocess.check_output(command, text=True)


def setting(name):
    return " ".join(re.findall(rf"^{name}=(.*)", UNIT, re.M)).split()


def test_the_image_has_the_packages_of_the_programs_libraries_and_no_others():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", PITVIPER))
    # One pattern for all, since dpkg-query goes through every installed file for each pattern.
    listing = output("dpkg-query", "--search", "*/x86_64-linux-gnu/*.so*")
    files = re.findall(r"^([^:\n]+):.*/x86_64-linux-gnu/([^/\n]+)$", listing, re.M)
    owners = {package for package, name in files if name in needed}
    (installed,) = re.findall(r"--no-install-recommends (.*?)&&", CONTAINERFILE)

    assert set(needed) <= {name for _, name in files}
    assert {*installed.split(), "libc6"} == {*owners, "ca-certificates"}


def test_the_images_build_is_given_every_source():
    copied = [
        p for line in re.findall(r"^COPY (\w.*) \S+$", CONTAINERFILE, re.M) for p in line.split()
    ]
    log = output("make", "-C", ROOT, "--dry-run", "--always-make", "--debug=v", "all")
    sources = {
        path.relative_to(ROOT)
        for name in re.findall(r"Considering target file '(.*)'", log)
        if (path := (ROOT / name).resolve()).is_relative_to(ROOT) and path.exists()
    }

    assert Path("vmlinux.h") in sources
    assert [p for p in sources if not any(map(p.is_relative_to, [*copied, "build"]))] == []


def test_the_daemonset_runs_the_agent_with_the_rights_of_the_tested_sidecar():
    _, daemonset = yaml.safe_load_all((DEPLOY / "daemonset.yaml").read_text())
    (on_node,) = daemonset["spec"]["template"]["spec"]["containers"]
    (in_pod,) = yaml.safe_load((DEPLOY / "sidecar.yaml").read_text())["spec"]["initContainers"]

    def settings(container):
        return {v["name"] for v in container["env"] if v["name"].startswith("PITVIPER_")}

    del on_node["securityContext"]["appArmorProfile"]
    assert on_node["securityContext"] == in_pod["securityContext"]
    assert settings(on_node) == settings(in_pod)
    assert [mount for mount in in_pod["volumeMounts"] if mount not in on_node["volumeMounts"]] == []


def test_the_daemonset_names_its_node_and_makes_its_own_folder():
    _, daemonset = yaml.safe_load_all((DEPLOY / "daemonset.yaml").read_text())
    (agent,) = daemonset["spec"]["template"]["spec"]["containers"]
    env = {variable["name"]: variable for variable in agent["env"]}
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in agent["volumeMounts"]}

    assert "host=$(NODE_NAME)" in agent["args"]
    assert env["NODE_NAME"]["valueFrom"]["fieldRef"]["fieldPath"] == "spec.nodeName"
    assert Path(env["PITVIPER_DIR"]["value"]).parent == mounts["captures"]


@pytest.fixture
def analyze():
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    return lambda *arguments: subprocess.run(
        ["systemd-analyze", *arguments], capture_output=True, text=True, check=True
    )


def test_systemd_understands_the_unit_and_finds_it_hardened(analyze, tmp_path):
    unit = tmp_path / "pitviper.service"
    unit.write_text(UNIT.replace("/usr/local/bin/pitviper", str(PITVIPER)))

    assert unit.name not in analyze("verify", unit).stderr
    assert "OK" in analyze("security", "--offline=true", "--threshold=30", unit).stdout


def test_the_unit_keeps_from_the_agent_nothing_that_it_needs(analyze):
    def expand(names):
        for name in names:
            if name.startswith("@"):
                yield from expand(
                    re.findall(r"^ +(\S+)$", analyze("syscall-filter", name).stdout, re.M)
                )
            else:
                yield name

    allowed = set(expand(setting("SystemCallFilter")))

    assert {"bpf", "perf_event_open", "process_vm_readv", "openat2"} <= allowed
    assert not any(name.startswith("~") for name in allowed)
    assert not any(map(setting, ["ProtectProc", "ProcSubset", "PrivatePIDs", "PrivateUsers"]))
    assert setting("RuntimeDirectory") == ["pitviper"]
    assert setting("AmbientCapabilities") == setting("CapabilityBoundingSet")
