"""Tasks that are started and ended in every way. Arguments: asyncio or uvloop, then scenes.

Each coroutine adds up its own elapsed time and counts its own calls.
"""

import asyncio
import gc
import select
import sys
import time
import warnings
import weakref
from collections import Counter
from collections.abc import Coroutine

from protocol import run_round, run_threads

UNIT_S = 0.04
elapsed, calls = Counter(), Counter()


class Timed:
    def __init__(self, name):
        self.name = name

    def __enter__(self):
        calls[self.name] += 1
        self.start = time.monotonic()

    def __exit__(self, *_):
        elapsed[self.name] += time.monotonic() - self.start


async def nap(name, seconds):
    with Timed(name):
        await asyncio.sleep(seconds)


async def reference(unit_s=UNIT_S):
    with Timed("reference"):
        first = asyncio.create_task(nap("first", unit_s))
        await asyncio.gather(nap("one", unit_s), nap("two", 2 * unit_s), nap("three", 3 * unit_s))
        await first


async def full_reference():
    await reference(1)


async def stubborn():
    with Timed("stubborn"):
        try:
            await asyncio.sleep(60)
        finally:
            await nap("clean_up", UNIT_S)


async def victim():
    with Timed("victim"):
        await stubborn()


async def never_begun():
    raise AssertionError


async def cancelled():
    task = asyncio.create_task(victim())
    early = asyncio.create_task(never_begun())
    early.cancel()
    await asyncio.sleep(UNIT_S)
    task.cancel()
    await asyncio.wait([task, early])


async def shared():
    await nap("shared", UNIT_S)


async def awaiter(task):
    await task


async def two_awaiters():
    task = asyncio.create_task(shared())
    await asyncio.gather(awaiter(task), awaiter(task))


async def either(name):
    await nap(name, UNIT_S)


async def both_ways():
    task = asyncio.create_task(either("as_task"), name="the named one")
    await either("directly")
    await task


async def branch(depth):
    calls["branch"] += 1
    if depth:
        await asyncio.gather(branch(depth - 1), branch(depth - 1))


async def respawn(left_cnt, done):
    calls["respawn"] += 1
    if left_cnt:
        asyncio.get_running_loop().create_task(respawn(left_cnt - 1, done))
    else:
        done.set()


async def recursive():
    done = asyncio.Event()
    await branch(5)
    await respawn(2000, done)
    await done.wait()


async def heir(number):
    with Timed("heir"):
        await asyncio.sleep(0)
    if number < 80:
        await asyncio.create_task(heir(number + 1), name=f"heir {number + 1}")
    else:
        await nap("last_heir", UNIT_S)


async def dynasty():
    await heir(0)


def timer():
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    loop.call_later(UNIT_S, future.set_result, None)
    return future


async def ticker():
    for _ in range(2):
        await nap("tick", UNIT_S)
        yield


def timers():
    yield timer()


async def consumer():
    async for _ in ticker():
        with Timed("between_items"):
            await timer()
    for future in timers():
        with Timed("between_items"):
            await future


async def stepped():
    yield
    await nap("stepped", UNIT_S)
    yield


async def steps_as_a_task():
    steps = stepped()
    await steps.asend(None)
    await asyncio.create_task(steps.asend(None))
    await asyncio.create_task(steps.aclose())


async def generators():
    await asyncio.gather(consumer(), steps_as_a_task())


def blocking(name):
    with Timed(name):
        # time.sleep() has a deadline, which can pass while the thread waits for a CPU.
        select.select([], [], [], UNIT_S)


async def sender():
    await asyncio.get_running_loop().run_in_executor(None, blocking, "sent")


async def thread_sender():
    await asyncio.to_thread(blocking, "sent_to_thread")


async def executor():
    await asyncio.gather(sender(), *([thread_sender()] if sys.version_info >= (3, 9) else []))


async def hog():
    await asyncio.sleep(0)
    blocking("hog")
    await asyncio.sleep(0)


async def direct():
    task = asyncio.Task(hog())
    weakref.WeakSet().add(task)
    await asyncio.wait([task])


async def forgotten():
    with Timed("forgotten"):
        await asyncio.get_running_loop().create_future()


async def abandoned():
    asyncio.get_running_loop().set_exception_handler(lambda *_: None)
    asyncio.create_task(forgotten())  # noqa: RUF006
    asyncio.create_task(nap("unawaited", UNIT_S))  # noqa: RUF006
    await asyncio.sleep(UNIT_S)
    gc.collect()
    assert elapsed["forgotten"], "something keeps the task alive"
    await asyncio.sleep(2 * UNIT_S)


async def in_python():
    await asyncio.tasks._PyTask(nap("python_task", UNIT_S))


class Foreign(Coroutine):
    """As Cython's coroutines are, this is none of Python's own."""

    def __init__(self, coroutine):
        self.coroutine = coroutine

    def send(self, value):
        return self.coroutine.send(value)

    def throw(self, *error):
        return self.coroutine.throw(*error)

    def __await__(self):
        raise NotImplementedError


async def foreign():
    await asyncio.create_task(Foreign(nap("foreign", UNIT_S)))


async def group():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(nap("member", UNIT_S))
        tasks.create_task(nap("member", 2 * UNIT_S))


async def at_once():
    calls["at_once"] += 1


async def hasty():
    with Timed("hasty"):
        await asyncio.gather(at_once(), at_once())
        await asyncio.sleep(UNIT_S)


def eager_factory(loop, coroutine, **options):
    return asyncio.Task(coroutine, loop=loop, **{**options, "eager_start": True})


async def eager():
    asyncio.get_running_loop().set_task_factory(eager_factory)
    task = asyncio.create_task(hasty())
    assert calls["at_once"] == 2
    await steps_as_a_task()
    await task


async def many_names():
    for number in range(1500):
        await asyncio.create_task(at_once(), name=f"request {number}")


async def crowd():
    tasks = [asyncio.create_task(at_once()) for _ in range(132_000)]
    await tasks[-1]


async def greenlets():
    import greenlet

    def inside():
        blocking("in_greenlet")
        greenlet.getcurrent().parent.switch()

    greenlet.greenlet(inside).switch()
    await nap("after_greenlet", UNIT_S)


def nothing():
    pass


async def caller():
    for _ in range(300_000):
        nothing()


async def many_calls():
    await asyncio.create_task(caller())


def run_scene(scene):
    asyncio.run(scene())


def work():
    for name in sys.argv[2:]:
        if name == "threads":
            run_threads(left=lambda: run_scene(two_awaiters), right=lambda: run_scene(cancelled))
        else:
            run_scene(globals()[name])
    return {"elapsed": elapsed, "calls": calls}


def choose_loop(name):
    if name == "uvloop":
        import uvloop

        warnings.simplefilter("ignore", DeprecationWarning)
        asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())


if __name__ == "__main__":
    choose_loop(sys.argv[1])
    run_round(work)
