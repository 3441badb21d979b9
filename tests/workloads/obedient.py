"""Runs each line that it is sent as Python, and then answers with the variable `result`."""

import gc
import json
import os
import resource  # noqa: F401
import sys
import threading

import protocol  # noqa: F401
import sandbox  # noqa: F401


def leaf():
    pass


def leaves(count):
    for _ in range(count):
        leaf()


def until_hook_leaves():
    while gc.callbacks:
        leaf()


def in_threads(count, work):
    """They all live at once."""
    barrier = threading.Barrier(count)
    threads = [threading.Thread(target=lambda: (barrier.wait(), work())) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_child(work):
    """Returns its exit status."""
    if not (pid := os.fork()):
        work()
        os._exit(0)
    return os.waitpid(pid, 0)[1]


def in_new_python():
    arguments = [sys.executable, "-c", "def leaf(): pass\nleaf()"]
    return in_child(lambda: os.execv(sys.executable, arguments))


# With read and write alone, since a filter may forbid the rest.
result = {}
while True:
    os.write(1, json.dumps(result).encode() + b"\n")
    result = None
    exec(os.read(0, 65536) or "os._exit(0)")
