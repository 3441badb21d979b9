"""Workers that have had a job and wait for the next: pools.py KIND"""

import concurrent.futures
import contextlib
import multiprocessing
import queue
import socket
import sys
import threading
import time

from protocol import run_round

JOBS = [0.01] * 4


@contextlib.contextmanager
def thread_executor():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        yield lambda: list(pool.map(time.sleep, JOBS))


@contextlib.contextmanager
def process_executor():
    with concurrent.futures.ProcessPoolExecutor(2) as pool:
        yield lambda: list(pool.map(time.sleep, JOBS))


@contextlib.contextmanager
def process_pool():
    with multiprocessing.Pool(2) as pool:
        yield lambda: pool.map(time.sleep, JOBS)


@contextlib.contextmanager
def joblib_pool():
    import joblib

    with joblib.Parallel(2) as pool:
        yield lambda: pool(joblib.delayed(time.sleep)(job) for job in JOBS)


@contextlib.contextmanager
def queue_reader():
    def work():
        while True:
            time.sleep(jobs.get())
            jobs.task_done()

    jobs = queue.Queue()
    threading.Thread(target=work, daemon=True).start()
    yield lambda: (jobs.put(JOBS[0]), jobs.join())


@contextlib.contextmanager
def accepter():
    def serve():
        while True:
            listener.accept()[0].close()

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    yield lambda: socket.create_connection(listener.getsockname()).recv(1)


@contextlib.contextmanager
def connection_pool():
    """Not parked: a job that waits for a pooled connection."""

    def request():
        connections.get()

    connections = queue.Queue()
    concurrent.futures.ThreadPoolExecutor(1).submit(request)
    yield lambda: None


def rest():
    time.sleep(0.5)
    run_jobs()
    time.sleep(0.1)
    return {}


if __name__ == "__main__":
    with globals()[sys.argv[1]]() as run_jobs:
        run_jobs()
        run_round(rest)
