"""Many suspended tasks of two kinds, which come and go: task_sleepers.py COUNT SECONDS

One in five is a poller, which is replaced every few hundred milliseconds. The rest only wait.
"""

import asyncio
import os
import random
import sys
import time

from protocol import await_go, tell

COUNT, SECONDS = int(sys.argv[1]), float(sys.argv[2])
kept = set()


async def read_request():
    await asyncio.sleep(10_000)


async def connection():
    await read_request()


async def poller():
    await asyncio.sleep(random.uniform(0.2, 2))
    start(poller())


def start(coroutine):
    task = asyncio.ensure_future(coroutine)
    kept.add(task)
    task.add_done_callback(kept.discard)


async def main():
    for number in range(COUNT):
        start(connection() if number % 5 else poller())
    await asyncio.sleep(0)
    tell(pid=os.getpid())
    await asyncio.get_running_loop().run_in_executor(None, await_go)
    began = time.monotonic()
    await asyncio.sleep(SECONDS)
    tell(seconds=time.monotonic() - began)
    await asyncio.get_running_loop().run_in_executor(None, await_go)


asyncio.run(main())
