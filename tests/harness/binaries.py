"""Programs that embed Python."""

import subprocess

from .environment import WORKLOADS


def home(python):
    return {"PYTHONHOME": str(python.prefix)}


def shared_library(python):
    folder = python.path.parents[1] / "lib" / ("x86_64-linux-gnu" if python.is_debian else "")
    return folder / f"libpython{python.version}.so.1.0"


def build_embedder(folder, *flags):
    subprocess.run(["cc", WORKLOADS / "embedder.c", "-o", folder / "host", *flags], check=True)
    return folder / "host"
