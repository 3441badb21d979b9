"""Starts workloads and recordings, and waits on what they say, never on the clock."""

import ctypes
import json
import os
import select
import signal
import subprocess
import time

from .capture import Capture, run_pitviper
from .environment import PITVIPER, TIMEOUT_S, WORKLOADS, clean_env

POLL_S = 0.02
PIPE_BYTES = 65536

libc = ctypes.CDLL(None, use_errno=True)


def until(observe, holds=bool, poll_s=POLL_S):
    """For what announces no change, such as a screen. Returns the observation that held."""
    deadline = time.monotonic() + TIMEOUT_S
    while not holds(seen := observe()):
        assert time.monotonic() < deadline, f"still:\n{seen}"
        time.sleep(poll_s)
    return seen


def peek(pipe):
    """What a readable pipe holds, which stays in it. Empty at its end."""
    read_end, write_end = os.pipe()
    try:
        size = libc.tee(pipe.fileno(), write_end, ctypes.c_size_t(PIPE_BYTES), 0)
        assert size >= 0, os.strerror(ctypes.get_errno())
        return os.read(read_end, size)
    finally:
        os.close(read_end)
        os.close(write_end)


def read_line(pipe):
    """From an unbuffered pipe, and no further, so that select() knows all that is still to come."""
    line = bytearray()
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], TIMEOUT_S)[0], f"no line after {line[-200:]!r}"
        waiting = peek(pipe)
        if not waiting:
            break
        line += pipe.read(waiting.find(b"\n") + 1 or len(waiting))
    return line.decode()


class Child:
    """A process in a group of its own, which is killed whole when the block ends."""

    def __init__(self, command, env=None, **popen_options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env=clean_env(**(env or {})),
            bufsize=0,
            process_group=0,
            **popen_options,
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.__exit__(None, None, None)


class Conversation:
    """With a workload that talks as tests/workloads/protocol.py does."""

    def __init__(self, process):
        self.process = process

    def receive(self):
        line = read_line(self.process.stdout)
        assert line, f"the workload ended with status {self.process.wait()}"
        return json.loads(line)

    def send(self):
        self.process.stdin.write(b"go\n")

    def go(self):
        self.send()
        return self.receive()


class Target(Child, Conversation):
    """A workload of the test's own. It is ready once entered."""

    def __init__(self, command, **options):
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)

    def __enter__(self):
        try:
            self.ready = self.receive()
        except BaseException:
            self.__exit__()
            raise
        return self


def preload(name, folder):
    library = folder / f"{name}.so"
    compiler = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*compiler, WORKLOADS / f"{name}.c", "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


def workload_command(python, name, *arguments):
    return [python.path, WORKLOADS / f"{name}.py", *arguments]


def workload(python, name, *arguments, **options):
    return Target(workload_command(python, name, *arguments), **options)


class Recording(Child):
    """pitviper record. It is sampling once entered."""

    verb, announcement = "record", "recording process"

    def __init__(self, path, *arguments, program=(PITVIPER,), **options):
        command = [*program, self.verb, "-o", path, *arguments]
        super().__init__(command, stderr=subprocess.PIPE, **options)
        self.path = path

    def __enter__(self):
        self.messages = read_line(self.process.stderr)
        if self.announcement not in self.messages:
            self.__exit__()
            raise AssertionError(self.messages)
        return self

    def wait(self, status=0):
        self.messages += self.process.communicate(timeout=TIMEOUT_S)[1].decode()
        assert self.process.returncode == status, self.messages
        return Capture(self.path)

    def stop(self, signal_number=signal.SIGINT, status=0):
        self.process.send_signal(signal_number)
        return self.wait(status)


def record_one_round(folder, target, *arguments, **options):
    """Records a ready target from one go to its answer. Returns the capture and that answer."""
    with Recording(
        folder / f"{target.pid}.pvp", "-p", target.pid, *arguments, **options
    ) as recording:
        truth = target.go()
        return recording.stop(), truth


def record_workload(folder, python, name, *arguments, hz=999):
    with workload(python, name, *arguments) as target:
        return record_one_round(folder, target, "-F", hz)


def record_command(folder, command, *arguments, **options):
    """Launches a command under pitviper. Returns the capture and the finished process."""
    path = folder / "launched.pvp"
    result = run_pitviper("record", "-o", path, *arguments, "--", *command, **options)
    return Capture(path), result
