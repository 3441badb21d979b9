"""Tasks that outlive a trace, a pause or a window: task_lives.py asyncio|uvloop SCENE [FOLDER]"""

import asyncio
import ctypes
import os
import queue
import random
import struct
import sys
import threading
import time

import pitviper

from protocol import await_go, await_parked, run_round, tell
from task_trees import UNIT_S, Timed, calls, choose_loop, elapsed, nap, timer

PARKED_CNT = 3


async def next_line():
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(0, readable.set)
    await readable.wait()
    loop.remove_reader(0)
    await_go()


async def forever():
    await asyncio.get_running_loop().create_future()


async def items():
    yield await forever()


async def parked():
    async for _ in items():
        pass


async def doomed():
    try:
        await forever()
    finally:
        await nap("last_words", UNIT_S)


async def latecomer():
    await forever()


async def service():
    tasks = [asyncio.create_task(parked()) for _ in range(PARKED_CNT)]
    await asyncio.sleep(0)
    answer = {"pid": os.getpid()}
    while True:
        victim = asyncio.create_task(doomed(), name="victim")
        await asyncio.sleep(0)
        tell(**answer)
        await next_line()
        elapsed.clear()
        tasks.append(asyncio.create_task(latecomer()))
        await asyncio.sleep(0)
        with Timed("before_cancel"):
            await asyncio.sleep(UNIT_S)
        victim.cancel()
        await asyncio.wait([victim])
        # Only the time in which the latecomer had begun and the victim had not ended.
        answer = {"round": elapsed["before_cancel"] + elapsed["last_words"], "elapsed": elapsed}


async def until_woken(futures):
    future = asyncio.get_running_loop().create_future()
    futures.put(future)
    await future


async def asleep(futures):
    await until_woken(futures)


def wake_one_of_two_loops():
    futures = queue.Queue()
    threads = [
        threading.Thread(target=asyncio.run, args=[asleep(futures)], daemon=True) for _ in range(2)
    ]
    for thread in threads:
        thread.start()
        future = futures.get()
    await_parked(*threads)

    def work():
        with Timed("asleep"):
            time.sleep(2 * UNIT_S)
        future.get_loop().call_soon_threadsafe(future.set_result, None)
        threads[-1].join()
        return elapsed

    run_round(work)


async def in_pauses():
    ends_unseen = asyncio.create_task(asyncio.sleep(3 * UNIT_S))
    for _ in range(2):
        with pitviper.region("seen"), Timed("seen"):
            await asyncio.gather(nap("inside", UNIT_S), nap("inside", UNIT_S))
        await nap("outside", UNIT_S)
        await ends_unseen


async def spin(done):
    while not done.is_set():
        await asyncio.gather(*(asyncio.sleep(0) for _ in range(2)))


async def many_pauses():
    done = threading.Event()
    threads = [threading.Thread(target=asyncio.run, args=[spin(done)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for _ in range(400):
        calls["pause"] += 1
        for switch in (pitviper.stop, pitviper.start):
            time.sleep(0.0005)
            switch()
    done.set()
    for thread in threads:
        thread.join()


async def before_clear():
    time.sleep(2 * UNIT_S)


async def windows():
    await asyncio.create_task(before_clear())
    await asyncio.sleep(2 * UNIT_S)
    with Timed("at_most"):
        pitviper.clear()
        with Timed("at_least"):
            await asyncio.create_task(nap("saved", UNIT_S))
        pitviper.save(f"{sys.argv[3]}/saved.pvp")
    await asyncio.create_task(nap("unsaved", UNIT_S))


async def in_child():
    await asyncio.gather(nap("child", UNIT_S))


async def forks():
    await timer()
    child = os.fork()
    if not child:
        asyncio.run(in_child())
        tell(pid=os.getpid(), elapsed=elapsed)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


async def beside_parked(scene):
    task = asyncio.create_task(parked())
    await asyncio.sleep(0)
    await scene()
    task.cancel()


def scribble():
    """Over the hook's largest block, where its tasks are, but for the header."""
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "/dev/zero" in line]
    size, start = max((int(end, 16) - int(start, 16), int(start, 16)) for start, end in spans)
    values = [0, 1, 2, 3, 40, 99_999, 2**31, 2**32 - 1]
    words = random.Random(1).choices(values, k=(size - 64) // 4)
    ctypes.memmove(start + 64, struct.pack(f"{len(words)}I", *words), size - 64)
    os._exit(0)


choose_loop(sys.argv[1])
if sys.argv[2] == "service":
    asyncio.run(service())
elif sys.argv[2] == "asleep":
    wake_one_of_two_loops()
elif sys.argv[2] == "scribbles":
    asyncio.run(nap("before", 0))
    scribble()
else:
    asyncio.run(beside_parked(globals()[sys.argv[2]]))
    tell(pid=os.getpid(), elapsed=elapsed, calls=calls)
