"""A command for pitviper to launch, which tells what signals it gets, and from whom."""

import contextlib
import os
import shutil
import signal

from .environment import DEBIAN, WORKLOADS
from .processes import until

KERNEL = 0


class SignalLog:
    def __init__(self, folder, *arguments):
        self.path = folder / "signals"
        # A copy, since another user may not be able to read the checkout.
        script = shutil.copy(WORKLOADS / "signal_log.py", folder)
        self.command = ["--", DEBIAN.path, script, self.path, *arguments]
        self.pidfd = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.pidfd is not None:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self.pidfd, signal.SIGKILL)
            os.close(self.pidfd)

    def lines(self):
        return self.path.read_text().split("\n")[:-1] if self.path.exists() else []

    def await_start(self):
        self.pid, self.pitviper_pid = map(int, until(self.lines)[0].split())
        self.pidfd = os.pidfd_open(self.pid)

    def await_signals(self, count):
        until(self.lines, lambda lines: len(lines) > count, poll_s=0.002)

    def finish(self, through=None):
        """Returns (signal, sender) pairs. pitviper passes signals on in order, so none is left."""
        os.kill(through or self.pitviper_pid, signal.SIGRTMAX)
        lines = until(self.lines, lambda lines: lines[-1] == "end")
        return [tuple(map(int, line.split())) for line in lines[1:-1]]
