"""Tasks with one long step each, beside one with many short steps on one line."""

import asyncio
import time

from protocol import run_round, spin

longest = {}


def timed(name, *parts):
    start = time.monotonic()
    for function, seconds in parts:
        function(seconds)
    longest[name] = max(longest.get(name, 0), time.monotonic() - start)


async def step(name, *parts):
    await asyncio.sleep(0)
    timed(name, *parts)


async def computes():
    await step("computes", (spin, 0.1))


async def sleeps():
    await step("sleeps", (time.sleep, 0.1))


async def does_both():
    await step("does_both", (spin, 0.05), (time.sleep, 0.05), (spin, 0.05))


async def cooperates():
    for _ in range(100):
        await step("cooperates", (spin, 0.003))


async def main():
    for coroutine in (computes, sleeps, does_both, cooperates):
        await asyncio.ensure_future(coroutine())
    return longest


run_round(lambda: asyncio.run(main()))
