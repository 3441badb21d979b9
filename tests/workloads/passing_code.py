"""Runs thousands of functions once each, beside a thread and a task that wait all along."""

import asyncio
import threading
import time

from protocol import await_parked, run_round, spin

FUNCTION_COUNT = 2000


def parked():
    threading.Event().wait()


async def waiting():
    await asyncio.sleep(1000)


def steady():
    return spin(0.0003)


async def main():
    waiter = asyncio.ensure_future(waiting())
    spent = 0
    for number in range(FUNCTION_COUNT):
        scope = {"sleep": time.sleep}
        exec(f"def passing_{number}(): sleep(0.0003)", scope)
        scope[f"passing_{number}"]()
        spent += steady()
        await asyncio.sleep(0)
    waiter.cancel()
    return {"steady": spent, "functions": FUNCTION_COUNT}


thread = threading.Thread(target=parked, name="parked", daemon=True)
thread.start()
await_parked(thread)
run_round(lambda: asyncio.run(main()))
