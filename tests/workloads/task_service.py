"""A service whose two views await the same brief tasks and jobs: task_service.py LOOP SECONDS

It measures what each view caused, and how long each coroutine was suspended.
"""

import asyncio
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from protocol import run_round, spin

LOOP, SECONDS = sys.argv[1], float(sys.argv[2])
rendered, queried, awaited = Counter(), Counter(), Counter()
pool = ThreadPoolExecutor(1)


def compute(scale):
    start = time.thread_time()
    spin(random.uniform(0, scale))
    return time.thread_time() - start


async def render(view, scale):
    rendered[view] += compute(scale)


def query(view, scale):
    queried[view] += compute(scale)


async def fetch():
    start = time.monotonic()
    await asyncio.sleep(random.uniform(0, 0.002))
    awaited["fetch"] += time.monotonic() - start


async def serve(view, render_scale, query_scale):
    await asyncio.gather(render(view, render_scale), fetch())
    await asyncio.get_running_loop().run_in_executor(pool, query, view, query_scale)


async def pages():
    await serve("pages", 0.0006, 0.0002)


async def tables():
    await serve("tables", 0.0002, 0.0006)


async def client(until):
    while time.monotonic() < until:
        await asyncio.ensure_future(random.choice([pages, tables])())


async def main():
    await asyncio.gather(*(client(time.monotonic() + SECONDS) for _ in range(3)))


def run():
    if LOOP == "uvloop":
        import uvloop

        uvloop.new_event_loop().run_until_complete(main())
    else:
        asyncio.run(main())
    return {"render": rendered, "query": queried, "awaited": awaited}


run_round(run)
