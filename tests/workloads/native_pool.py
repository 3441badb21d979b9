"""polars works in threads of its own, while the calling line waits."""

import time

import numpy
import polars

from protocol import run_round, spin

frame = polars.DataFrame({"a": numpy.random.rand(2_000_000)})
frame.sort("a")


def polars_step():
    start = time.process_time()
    while time.process_time() - start < 0.8:
        frame.sort("a")
    return time.process_time() - start


def python_step():
    return spin(0.2)


def main():
    return {"polars_step": polars_step(), "python_step": python_step()}


run_round(main)
