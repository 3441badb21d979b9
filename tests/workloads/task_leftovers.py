"""A few tasks wait beside thousands that are done, and that the program still holds."""

import asyncio
import time

from protocol import run_round

awaited = {"survivor": 0}


async def brief():
    await asyncio.sleep(0.1)


async def survivor():
    start = time.monotonic()
    await asyncio.sleep(2)
    awaited["survivor"] += time.monotonic() - start


async def main():
    tasks = [asyncio.ensure_future(brief()) for _ in range(5000)]
    await asyncio.gather(*tasks)
    await asyncio.gather(*(survivor() for _ in range(3)))
    await asyncio.sleep(0.3)
    return awaited


run_round(lambda: asyncio.run(main()))
