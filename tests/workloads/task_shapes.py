"""Tasks that await one another in every way, in a loop that is stuck: task_shapes.py LOOP

A task is named CHILD<PARENT>... after those that must be found to await it. The truth for stacks is
what Python's own cr_await gives.
"""

import asyncio
import gc
import os
import sys
import threading
import types

from protocol import await_go, await_parked, tell

LOOP = sys.argv[1]
kept = []
in_executor = threading.Semaphore(0)


def start(name, coroutine):
    task = asyncio.ensure_future(coroutine)
    task.set_name(name)
    kept.append(task)
    return task


async def forever():
    await asyncio.sleep(1000)


async def awaits(awaitable):
    await awaitable


@types.coroutine
def delegating():
    yield from forever()


class Awaitable:
    def __await__(self):
        return forever().__await__()


async def streaming():
    yield 1
    await forever()


async def consuming():
    async for _ in streaming():
        pass


@types.coroutine
def yielding():
    """The loop's iterator lies on top of its stack, but it doesn't await that."""
    for _ in (number for number in range(10**9)):
        yield


async def grouping():
    async with asyncio.TaskGroup() as group:
        group.create_task(forever(), name="member<grouping")


async def spawning(depth):
    name = f"level{depth - 1}<level{depth}" if depth else None
    await (start(name, spawning(depth - 1)) if depth else forever())


async def awaits_by_name(name):
    await next(task for task in kept if task.get_name() == name)


def blocks():
    in_executor.release()
    threading.Event().wait()


def start_all():
    def child(name):
        return start(name, forever())

    start("direct", awaits(child("a<direct")))
    start("inline", awaits(forever()))
    start("gather", awaits(asyncio.gather(child("b<gather"), child("c<gather"))))
    start("wait", asyncio.wait([child("d<wait")]))
    start("wait_for", asyncio.wait_for(child("e<wait_for"), 1000))
    start("shield", awaits(asyncio.shield(child("f<shield"))))
    start("nested", awaits(asyncio.gather(asyncio.shield(asyncio.gather(child("g<nested"))))))
    shared = child("shared<first<second")
    start("first", awaits(shared))
    start("second", awaits(asyncio.gather(shared, shared)))
    asyncio.gather(child("gathered_by_nobody"))
    child("with_callback").add_done_callback(child("not_its_awaiter").cancel)
    start("level3", spawning(3))
    start("delegating", awaits(delegating()))
    start("awaitable", awaits(Awaitable()))
    start("consuming", consuming())
    start("yielding", awaits(yielding()))
    start("x<y", awaits_by_name("y<x"))
    start("y<x", awaits(asyncio.gather(kept[-1], child("under_cycle<y"))))
    start("executor", awaits(asyncio.get_running_loop().run_in_executor(None, blocks)))
    start("finished", asyncio.sleep(0))
    child("cancelled").cancel()
    kept.append(asyncio.tasks._PyTask(awaits(child("h<python")), name="python"))
    start("c", awaits(start("in_python<c", asyncio.tasks._PyTask(forever()))))
    if sys.version_info >= (3, 11):
        start("grouping", grouping())


def chain_of(awaited):
    """Wrappers have no attribute for what they wrap, but the collector knows."""
    while awaited is not None:
        prefix = next((p for p in ("cr", "gi", "ag") if hasattr(awaited, f"{p}_frame")), None)
        if prefix:
            yield getattr(awaited, f"{prefix}_frame")
            awaited = getattr(awaited, "gi_yieldfrom" if prefix == "gi" else f"{prefix}_await")
        elif type(awaited).__name__ in ("coroutine_wrapper", "async_generator_asend"):
            awaited = gc.get_referents(awaited)[0]
        else:
            return


def stacks_of(tasks):
    return {
        task.get_name(): [[f.f_code.co_name, f.f_lineno] for f in chain_of(task.get_coro())]
        for task in tasks
    }


def stuck(others):
    loop = asyncio.get_running_loop()
    tasks = [task for task in {*asyncio.all_tasks(loop), *kept, *others} if not task.done()]
    threads = [t for t in threading.enumerate() if t is not threading.current_thread()]
    await_parked(*threads)
    tell(stacks=stacks_of(tasks), tids={t.name: t.native_id for t in threads})
    await_go()
    os._exit(0)


async def gets_stuck(others):
    stuck(others)


def new_loop():
    if LOOP != "uvloop":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def start_other_loops():
    """One that runs in a thread of its own, and one whose thread has ended."""
    loops = {"elsewhere": new_loop(), "abandoned": new_loop()}
    tasks, has_started = [], threading.Event()

    def run(name):
        tasks.append(loops[name].create_task(forever(), name=name))
        loops[name].call_soon(has_started.set if name == "elsewhere" else loops[name].stop)
        loops[name].run_forever()

    ended = threading.Thread(target=run, args=["abandoned"])
    ended.start()
    ended.join()
    threading.Thread(target=run, args=["elsewhere"], name="other loop").start()
    has_started.wait()
    return tasks


async def main(others):
    asyncio.current_task().set_name("main")
    start_all()
    for _ in range(20):
        await asyncio.sleep(0)
    woken = asyncio.get_running_loop().create_future()
    start("woken", awaits(woken))
    await asyncio.sleep(0)
    in_executor.acquire()
    woken.set_result(None)
    start("new", forever())
    if LOOP == "eager":
        asyncio.Task(gets_stuck(others), loop=woken.get_loop(), name="eager", eager_start=True)
    await gets_stuck(others)


new_loop().run_until_complete(main(start_other_loops()))
