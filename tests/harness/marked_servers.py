"""Servers whose requests pitviper marks."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

from .capture import Capture
from .environment import PITVIPER, TIMEOUT_S
from .processes import read_line
from .tracing import MODULE_FOLDER
from .web import serving, site_env


@contextmanager
def marked_server(folder, command, env, *options):
    """Once the block has ended, so have all requests, and the server has its `capture`."""
    path = folder / "marked.pvp"
    recorder = [PITVIPER, "record", "--requests", "-o", path, *options, "--"]
    with serving([*recorder, *command], env, stderr=subprocess.PIPE) as server:
        pid = int(re.search(r"recording process (\d+)", read_line(server.process.stderr))[1])
        yield server
        os.kill(pid, signal.SIGTERM)
        server.messages = server.process.communicate(timeout=TIMEOUT_S)[1].decode()
        assert "pitviper: saved" in server.messages, server.messages
        server.capture = Capture(path)


def request_groups(capture, *options):
    groups = capture.view("--by", "endpoint", *options)["groups"]
    return {group["value"]: group for group in groups if group["count"]}


def request_counts(capture, *options):
    return {name: group["count"] for name, group in request_groups(capture, *options).items()}


def enterable_env(python):
    """For tail_site.py, which then imports pitviper."""
    env = site_env(python, IMPORT_PITVIPER="1")
    return {**env, "PYTHONPATH": f"{env['PYTHONPATH']}:{MODULE_FOLDER}"}
