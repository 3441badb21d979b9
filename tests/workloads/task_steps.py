"""Tasks that are awaited in every way, and work in turn: task_steps.py LOOP

Each calls work() once, which computes and then blocks its loop. The truth is what that took.
"""

import asyncio
import gc
import os
import sys
import threading
import time
import warnings
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor

from protocol import run_round, spin

LOOP = sys.argv[1]
SPIN_S, BLOCK_S = 0.008, 0.005
blocked = {}


def work(label):
    spin(SPIN_S)
    start = time.monotonic()
    time.sleep(BLOCK_S)
    blocked[label] = blocked.get(label, 0) + time.monotonic() - start


def start(name, coroutine):
    task = asyncio.ensure_future(coroutine)
    task.set_name(name)
    return task


async def leaf(label):
    """Its awaiters take a few turns of the loop to begin their waits."""
    for _ in range(4):
        await asyncio.sleep(0)
    work(label)


def child(name):
    return start(name, leaf(name))


async def awaits(awaitable):
    await awaitable


async def direct():
    await child("direct")


async def inline():
    await leaf("inline")


async def gathering():
    await asyncio.gather(child("gather"), child("gather"))


async def waiting():
    await asyncio.wait([child("wait")])


async def limiting():
    await asyncio.wait_for(child("wait_for"), 100)


async def shielding():
    await asyncio.shield(child("shield"))


async def nesting():
    await asyncio.gather(asyncio.shield(asyncio.gather(child("nested"))))


async def grouping():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf("group"), name="group")


async def owning():
    async with asyncio.TaskGroup() as group:
        task = group.create_task(leaf("owned"), name="owned")
        while not task.done():
            await awaits(asyncio.sleep(0))


async def forking():
    """The child has this task's frames on its stack, and is no step of it."""
    pid = os.fork()
    if not pid:
        in_child()
        os._exit(0)
    while not os.waitpid(pid, os.WNOHANG)[0]:
        await asyncio.sleep(0.005)


def in_child():
    time.sleep(0.03)
    spin(0.02)


async def sharing():
    shared = child("shared")
    await asyncio.gather(start("first", awaits(shared)), start("second", awaits(shared)))


async def forgetting():
    task = child("forgotten")
    while not task.done():
        await asyncio.sleep(0)


async def spawning(depth=2):
    await (asyncio.ensure_future(spawning(depth - 1)) if depth else child("spawned"))


async def unnamed():
    await asyncio.gather(*(leaf("leaf") for _ in range(3)))


async def streaming():
    yield 1
    await leaf("streamed")
    yield 2


async def consuming():
    async for _ in streaming():
        pass


async def cleans_up():
    try:
        await asyncio.sleep(100)
    finally:
        work("cancelled")


async def doomed():
    await awaits(cleans_up())


async def cancelling():
    task = start("cancelled", doomed())
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


async def in_python():
    await asyncio.tasks._PyTask(leaf("python"), name="python")


def job(is_awaited):
    is_awaited.wait()
    work("executor")


async def sending():
    loop, is_awaited = asyncio.get_running_loop(), threading.Event()
    loop.call_soon(is_awaited.set)
    await loop.run_in_executor(None, job, is_awaited)


async def threading_off():
    """Its thread is new, and is asleep before this has begun to wait."""
    with ThreadPoolExecutor() as pool:
        future = pool.submit(naps)
        time.sleep(0.002)
        await asyncio.wrap_future(future)


def naps():
    time.sleep(0.3)


class Garbage:
    def __del__(self):
        work("finalizer")


async def collecting():
    garbage = Garbage()
    garbage.itself = garbage
    del garbage
    gc.collect()


async def at_once():
    work("eager")


async def hurrying():
    await asyncio.Task(at_once(), loop=asyncio.get_running_loop(), name="eager", eager_start=True)


def in_greenlet():
    work("greenlet")


async def switching():
    import greenlet

    greenlet.greenlet(in_greenlet).switch()


class Wrapper(Coroutine):
    """As tracing libraries have. A task's coroutine then has no frame of its own."""

    def __init__(self, inner):
        self.inner = inner

    def send(self, value):
        return self.inner.send(value)

    def throw(self, *error):
        return self.inner.throw(*error)

    def __await__(self):
        return self.inner.__await__()


async def wrapping():
    await start("wrapped", Wrapper(leaf("wrapped")))


async def elsewhere():
    await child("other loop")


def run_other_loop():
    new_loop().run_until_complete(elsewhere())


def new_loop():
    if LOOP != "uvloop":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def main():
    shapes = [direct, inline, gathering, waiting, limiting, shielding, nesting, sharing, forgetting]
    shapes += [spawning, unnamed, consuming, cancelling, in_python, sending, threading_off]
    shapes += [collecting, wrapping, forking]
    shapes += [grouping, owning] if sys.version_info >= (3, 11) else []
    shapes += [hurrying] if sys.version_info >= (3, 12) else []
    shapes += [switching] if LOOP == "uvloop" else []
    for shape in shapes:
        await asyncio.ensure_future(shape())


def run():
    new_loop().run_until_complete(main())
    thread = threading.Thread(target=run_other_loop, name="other loop")
    thread.start()
    thread.join()
    return blocked


warnings.simplefilter("ignore", DeprecationWarning)
gc.disable()
run_round(run)
