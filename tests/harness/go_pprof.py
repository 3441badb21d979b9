"""Reads a pprof file with go tool pprof."""

import os
import re
import shutil
import subprocess
from functools import cache

from .environment import TIMEOUT_S, require

TOP_ROW = re.compile(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", re.MULTILINE)


@cache
def program():
    """Go takes longer to find it than it takes to run."""
    require(shutil.which("go"), "go tool pprof")
    return subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()


def pprof(*arguments):
    command = [program(), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    warnings = [line for line in result.stderr.splitlines() if "as range, not regexp" not in line]
    assert (result.returncode, warnings) == (0, [])
    return result.stdout


def top(path, *options):
    """Returns each name's own value and its total."""
    text = pprof("-top", "-unit=ns", "-nodefraction=0", *options, path)
    return {name: (int(own), int(total)) for own, total, name in TOP_ROW.findall(text)}


def total(path, *options):
    return sum(own for own, _ in top(path, *options).values())


def fetch(url, folder):
    """Returns the file that go tool pprof made of what the URL gave."""
    path = folder / "fetched.pb.gz"
    command = [program(), "-proto", "-output", path, url]
    env = {**os.environ, "PPROF_TMPDIR": str(folder)}
    subprocess.run(command, env=env, capture_output=True, timeout=TIMEOUT_S, check=True)
    return path
