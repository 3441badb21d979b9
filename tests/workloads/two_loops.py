"""A task awaits work that it has handed to the loop of another thread."""

import asyncio
import threading
import time

from protocol import run_round


async def handed_over():
    await asyncio.sleep(0.01)
    for _ in range(30):
        end = time.thread_time() + 0.01
        while time.thread_time() < end:
            pass
        await asyncio.sleep(0)


async def caller():
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(handed_over(), other_loop))
    return {}


other_loop = asyncio.new_event_loop()
threading.Thread(target=other_loop.run_forever, daemon=True).start()
asyncio.run(caller())
run_round(lambda: asyncio.run(caller()))
