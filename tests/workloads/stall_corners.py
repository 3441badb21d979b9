"""Scenes in which a verdict could blame the wrong code. The argument names one."""

import asyncio
import gc
import json
import os
import sys
import threading
import time

from protocol import await_go, spin, tell

gc.disable()
truth = {}


def innocent():
    time.sleep(0.3)


def guilty():
    start = time.monotonic()
    time.sleep(0.3)
    truth["seconds"] = time.monotonic() - start


def stopped_loop():
    loop = asyncio.new_event_loop()
    loop.call_later(0.01, lambda: (guilty(), loop.stop()))
    loop.run_forever()
    innocent()


def replaced_program():
    async def main():
        await asyncio.sleep(0.01)
        guilty()
        code = f"import time; time.sleep(0.3); print({json.dumps(truth)!r}, flush=True); input()"
        os.execv(sys.executable, [sys.executable, "-c", code])

    asyncio.run(main())


class Cycle:
    def __init__(self):
        self.itself = self

    def __del__(self):
        guilty()


def blocked_finalizer():
    gc.freeze()  # so that the finalizer is all of the collection
    Cycle()
    start = time.monotonic()
    gc.collect()
    truth["seconds"] = time.monotonic() - start
    innocent()


def repeated_runs():
    """The time between two loops and a first step reach the limit only together."""
    import uvloop

    async def job():
        time.sleep(0.08)
        await asyncio.sleep(0.001)

    for _ in range(3):
        uvloop.new_event_loop().run_until_complete(job())
        time.sleep(0.15)


def two_requests():
    async def handler(seconds):
        time.sleep(seconds)

    async def main():
        await asyncio.gather(
            asyncio.create_task(handler(0.18), name="slow"),
            asyncio.create_task(handler(0.05), name="quick"),
        )

    asyncio.run(main())


def holding(count):
    sum(range(count))


def holder_that_rests():
    """It holds the GIL for a third of the stall, and sleeps through the rest."""
    start = time.thread_time()
    holding(1_000_000)
    count = int(1_000_000 * 0.15 / (time.thread_time() - start))

    async def main():
        threading.Timer(0.005, lambda: (holding(count), innocent())).start()
        time.sleep(0.01)
        guilty()

    asyncio.run(main())


def many_holders():
    """They start before the loop does, since to start one among the others is a wait for a lock."""
    gate = threading.Event()
    for _ in range(8):
        threading.Thread(target=lambda: (gate.wait(), spin(0.1))).start()

    async def main():
        gate.set()
        spin(0.1)

    asyncio.run(main())


def many_threads():
    for _ in range(3000):
        thread = threading.Thread()
        thread.start()
        thread.join()


tell(pid=os.getpid())
await_go()
globals()[sys.argv[1]]()
tell(**truth)
await_go()
