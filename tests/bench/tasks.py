"""Times a burst for each line of input: tasks.py asyncio|uvloop

A line names the work. The answer is nanoseconds of CPU time for each call, step or task.
"""

import asyncio
import sys
import time

import pitviper  # noqa: F401

COUNT = 2000


def leaf():
    pass


async def nothing():
    pass


async def call():
    for _ in range(COUNT):
        leaf()


async def step():
    for _ in range(COUNT):
        await asyncio.sleep(0)


async def task():
    await asyncio.gather(*[nothing() for _ in range(COUNT)])


async def timed(work):
    start = time.thread_time_ns()
    await work()
    return (time.thread_time_ns() - start) / COUNT


loop = __import__(sys.argv[1]).new_event_loop()
print(COUNT, flush=True)
for line in sys.stdin:
    print(loop.run_until_complete(timed(globals()[line.strip()])), flush=True)
