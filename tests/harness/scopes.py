"""A PID namespace and cgroups of a test's own, so that --all and its kin meet nothing else."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .capture import run_pitviper
from .environment import PITVIPER, require
from .processes import Recording, Target, until
from .progress import await_following


def only_child(pid):
    path = Path(f"/proc/{pid}/task/{pid}/children")
    return int(until(path.read_text, bool))


@contextlib.contextmanager
def stopped(nsenter_pid):
    """Holds the program under an nsenter, which stops with it, and continues it in turn."""
    os.kill(only_child(nsenter_pid), signal.SIGSTOP)
    os.waitid(os.P_PID, nsenter_pid, os.WSTOPPED)
    try:
        yield
    finally:
        os.kill(nsenter_pid, signal.SIGCONT)


class ScopeRecording(Recording):
    def stop(self, signal_number=signal.SIGINT, status=0):
        os.kill(only_child(self.pid), signal_number)
        return self.wait(status)

    def await_following(self, inner_pid):
        await_following(only_child(self.pid), inner_pid)


class Namespace(Target):
    """With a /proc and mounts of its own. All that runs in it ends with it."""

    def __init__(self):
        unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
        super().__init__([*unshare, "sh", "-c", "trap '' CHLD; echo {}; exec cat >/dev/null"])

    @property
    def enter(self):
        """To put before a command."""
        return ["nsenter", "--pid", "--mount", "--target", only_child(self.pid)]

    def run(self, script):
        subprocess.run([*map(str, self.enter), "sh", "-ec", script], check=True)

    def start(self, command, cgroup=None, **options):
        join = ["sh", "-c", f'echo 0 > {cgroup}/cgroup.procs && exec "$@"', "sh"] if cgroup else []
        return Target([*self.enter, *join, *command], **options)

    def record(self, path, *arguments, program=PITVIPER):
        return ScopeRecording(path, *arguments, program=[*self.enter, program])

    def run_pitviper(self, *arguments, **options):
        return run_pitviper(*arguments, program=[*self.enter, PITVIPER], **options)


def cgroup_mount(version):
    """Version 1's has no controller, so a process that is moved there keeps its limits."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, options, *_ = line.split()
        if kind == "cgroup2" if version == 2 else kind == "cgroup" and "name=systemd" in options:
            return Path(point)
    return None


@contextlib.contextmanager
def own_cgroup(version=2):
    """Yields its folder. Those under it go with it, once their processes have."""
    mount = cgroup_mount(version)
    require(mount, f"a cgroup file system of version {version}")
    with cgroup_under(mount) as root:
        yield root


class MemoryCgroup:
    def __init__(self, folder):
        self.folder = folder
        is_version_2 = (folder / "memory.max").exists()
        self.limit_path = folder / ("memory.max" if is_version_2 else "memory.limit_in_bytes")
        self.usage_path = folder / ("memory.current" if is_version_2 else "memory.usage_in_bytes")

    def set_limit(self, size):
        self.limit_path.write_text(str(size))

    def limit(self):
        return int(self.limit_path.read_text())

    def usage(self):
        return int(self.usage_path.read_text())


@contextlib.contextmanager
def own_memory_cgroup():
    """Of whichever version has that controller."""
    version_1 = Path("/sys/fs/cgroup/memory")
    mount = version_1 if version_1.exists() else cgroup_mount(2)
    require(mount, "a cgroup file system with the memory controller")
    with cgroup_under(mount) as root:
        yield MemoryCgroup(root)


@contextlib.contextmanager
def cgroup_under(mount):
    root = mount / f"pitviper-test-{os.getpid()}"
    root.mkdir()
    try:
        yield root
    finally:
        for folder, _, _ in os.walk(root, topdown=False):
            until((Path(folder) / "cgroup.procs").read_text, lambda members: not members)
            os.rmdir(folder)
