"""Functions with many brief calls and one long one. It answers with each one's longest."""

import time

from protocol import run_round


def tiny():
    pass


def mostly_brief(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def sleeps(seconds):
    time.sleep(seconds)


def steps():
    for seconds in (0.05, 0.15, 0.05):
        time.sleep(seconds)
        yield


def calls_much(count):
    for _ in range(count):
        tiny()


def longest(function, arguments):
    times = []
    for argument in arguments:
        start = time.perf_counter()
        function(argument)
        times.append(time.perf_counter() - start)
    return max(times)


def one_round():
    calls_much(50_000)
    return {
        "mostly_brief": longest(mostly_brief, [0] * 500 + [0.25] + [0] * 500),
        "sleeps": longest(sleeps, [0.05, 0.4, 0.05]),
        "steps": longest(next, [steps()] * 3),
    }


run_round(one_round)
