"""Threads that are blocked for good before anyone attaches: parked.py [MORE_THREADS]"""

import asyncio
import os
import sys
import threading
import time

from protocol import await_go, await_parked, tell


def on_lock():
    threading.Event().wait()


def on_pipe():
    os.read(os.pipe()[0], 1)


def in_sleep():
    time.sleep(3600)


def in_selector():
    asyncio.new_event_loop().run_forever()


waits = [on_lock, on_pipe, in_sleep, in_selector]
threads = [threading.Thread(target=wait, name=wait.__name__, daemon=True) for wait in waits]
threads += [threading.Thread(target=in_sleep, daemon=True) for _ in range(int(*sys.argv[1:]))]
for thread in threads:
    thread.start()
await_parked(*threads[: len(waits)])
tell(pid=os.getpid())
await_go()
