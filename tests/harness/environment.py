"""Where things are, and what to do when one is missing."""

import atexit
import itertools
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
WORKLOADS = ROOT / "tests" / "workloads"
FIXTURES = ROOT / "tests" / "fixtures"
DEPLOY = ROOT / "scripts" / "deploy"
TOOLS = ROOT / "build" / "tools"
PITVIPER = ROOT / "build" / "pitviper"
SANITIZED = TOOLS / "pitviper-sanitized"

KERNEL_VERSION = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
# From here the GC probes are uprobe_multi links, which need neither perf events nor CAP_SYS_ADMIN.
HAS_UPROBE_LINKS = KERNEL_VERSION >= (6, 10)
SOCKET_NUMBERS = itertools.count()
# Sizes and interpreters for which CI has no time.
IS_FULL = bool(os.environ.get("PITVIPER_FULL_TESTS"))
# Only a bound on a hang: nothing waits this long when it works. A full storm is 40 s of CPU.
TIMEOUT_S = 400 if IS_FULL else 120


def require(condition, what):
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


@cache
def socket_folder():
    """Short, as a socket's path must be, and open to agents that run as another user."""
    folder = tempfile.mkdtemp(prefix="pitviper-sockets-")
    os.chmod(folder, 0o1777)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def new_socket_path():
    return socket_folder() / f"{next(SOCKET_NUMBERS)}.sock"


def clean_env(**extra):
    """Without sudo's variables, which would make pitviper launch commands as another user.

    It has a control socket of its own, so that no test meets an agent of the machine's.
    """
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("SUDO_", "PYTHON", "PYTEST_"))}
    kept["PITVIPER_SOCKET"] = str(new_socket_path())
    return {**kept, "PYTHONDONTWRITEBYTECODE": "1", **extra}


@dataclass(frozen=True)
class Python:
    name: str

    def __str__(self):
        return self.name

    @property
    def is_debian(self):
        return self.name.startswith("debian")

    @property
    def version(self):
        return self.name.split("-")[-1]

    @property
    def minor(self):
        return int(self.version.rstrip("t").split(".")[1])

    @property
    def free_threaded(self):
        return self.name.endswith("t")

    @property
    def prefix(self):
        if self == DEBIAN:
            return Path("/usr")
        if self.is_debian:
            return DEPS / f"debian-python{self.version}" / "usr"
        return DEPS / f"{self.name.removesuffix(self.version)}python{self.version}"

    @property
    def path(self):
        path = self.prefix / "bin" / f"python{self.version}"
        require(path.exists(), f"Python {self.name}; scripts/test fetches it, some with micromamba")
        return path

    @property
    def include_dir(self):
        return self.path.parents[1] / "include" / f"python{self.version}"


DEBIAN = Python("debian-3.11")
DEBIAN_39 = Python("debian-3.9")
DEBIAN_315 = Python("debian-3.15")
CONDA_314 = Python("3.14")
FREE_THREADED = [Python("3.13t"), Python("3.14t")]
EVERY = [DEBIAN, *(Python(f"3.{minor}") for minor in range(8, 16)), *FREE_THREADED]
# One of each kind of frame, and each source of GC time.
STATISTICAL = [Python("3.9"), DEBIAN, CONDA_314]


# CI has no time for these: see scripts/test-ports.
MUSL, TAIL_CALL = Python("musl-3.13"), Python("standalone-3.14")
# With PITVIPER_ONLY_PYTHON, one of them runs the tests of those that it is like, and nothing else.
LIKE = {MUSL: {Python("3.13"), CONDA_314}, TAIL_CALL: {CONDA_314}}
ONLY_PYTHON = Python(os.environ.get("PITVIPER_ONLY_PYTHON", ""))


def on(pythons):
    if LIKE.get(ONLY_PYTHON, set()) & set(pythons):
        pythons = [ONLY_PYTHON]
    return pytest.mark.parametrize("python", pythons, ids=str)
