"""Runs pitviper with less than root's rights."""

import os
from contextlib import contextmanager

from .environment import PITVIPER

NOBODY = 65534


@contextmanager
def pitviper_as_nobody(*capabilities):
    """Gives options for run_pitviper(). It runs by descriptor: the checkout may be private."""
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    drop = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    drop += [f"--inh-caps={granted}", f"--ambient-caps={granted}"]
    fd = os.open(PITVIPER, os.O_RDONLY)
    try:
        yield {"program": ["setpriv", *drop, f"/proc/self/fd/{fd}"], "pass_fds": [fd]}
    finally:
        os.close(fd)


def pitviper_after(mount_command):
    """A program for run_pitviper(): pitviper in a mount namespace of its own, set up like so."""
    return ["unshare", "--mount", "sh", "-c", f'{mount_command} && exec "$@"', "sh", PITVIPER]
