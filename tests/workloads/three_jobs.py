"""Each round, one thread computes, one sleeps and a child process computes, under these names.

An argument scales how long each of them takes.
"""

import os
import queue
import sys
import threading
import time

from protocol import await_go, await_parked, spin, tell

SCALE = float(sys.argv[1]) if sys.argv[1:] else 1


def crunch():
    spin(0.3 * SCALE)


def doze():
    time.sleep(0.3 * SCALE)


def grind():
    spin(0.1 * SCALE)


def serve(job, requests):
    while True:
        requests.get()
        start = time.thread_time()
        job()
        answers.put((job.__name__, time.thread_time() - start))


def serve_in_child():
    os.close(to_child[1])
    while os.read(to_child[0], 1):
        grind()
        os.write(from_child[1], b".")
    os._exit(0)


to_child, from_child = os.pipe(), os.pipe()
child = os.fork() or serve_in_child()
answers = queue.Queue()
requests = {"cruncher": queue.Queue(), "dozer": queue.Queue()}
threads = [
    threading.Thread(target=serve, args=(job, requests[name]), name=name, daemon=True)
    for name, job in [("cruncher", crunch), ("dozer", doze)]
]
for thread in threads:
    thread.start()
await_parked(*threads)
tell(pid=os.getpid(), child=child, **{thread.name: thread.native_id for thread in threads})
while True:
    await_go()
    for pending in requests.values():
        pending.put(None)
    os.write(to_child[1], b".")
    os.read(from_child[0], 1)
    tell(**dict(answers.get() for _ in threads))
