"""One thread for each way of waiting, named after it."""

import asyncio
import contextlib
import ctypes
import gc
import os
import queue
import socket
import subprocess
import threading
import time

from protocol import run_round, run_threads

SECONDS = 0.5


def sleeper():
    time.sleep(SECONDS)


def lock_waiter():
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=SECONDS)


def queue_waiter():
    with contextlib.suppress(queue.Empty):
        queue.Queue().get(timeout=SECONDS)


def socket_reader():
    quiet, other_end = socket.socketpair()
    quiet.settimeout(SECONDS)
    with quiet, other_end, contextlib.suppress(socket.timeout):
        quiet.recv(1)


def pipe_reader():
    reader, writer = os.pipe()
    threading.Timer(SECONDS, os.write, (writer, b"x")).start()
    os.read(reader, 1)


def communicator():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    subprocess.Popen(["sleep", str(SECONDS)], **pipes).communicate()


def child_waiter():
    subprocess.Popen(["sleep", str(SECONDS)]).wait()


def idler():
    asyncio.new_event_loop().run_until_complete(asyncio.sleep(SECONDS))


def gil_holder():
    waiter_runs.wait()
    # PyDLL keeps the GIL during the call.
    ctypes.PyDLL(None).usleep(int(SECONDS * 1e6))
    holder_is_done.append(True)


def gil_waiter():
    waiter_runs.set()
    while not holder_is_done:
        pass


def work():
    peaceful = [sleeper, lock_waiter, queue_waiter, socket_reader, pipe_reader, communicator]
    truth = run_threads(**{wait.__name__: wait for wait in [*peaceful, child_waiter, idler]})
    return {**truth, **run_threads(gil_holder=gil_holder, gil_waiter=gil_waiter)}


waiter_runs = threading.Event()
holder_is_done = []
gc.disable()
run_round(work)
