"""Computes in two multiprocessing workers: process_pool.py START_METHOD"""

import multiprocessing
import os
import sys

from protocol import run_round, spin


def job(results):
    results.put((str(os.getpid()), spin(0.3)))


def work():
    context = multiprocessing.get_context(sys.argv[1])
    results = context.SimpleQueue()
    workers = [context.Process(target=job, args=(results,)) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return dict(results.get() for _ in workers)


if __name__ == "__main__":
    run_round(work)
