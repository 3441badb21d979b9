"""One thread computes in a subinterpreter while another does in the main one."""

import sys

from protocol import run_round, run_threads, spin

SCRIPT = """
import time
def in_subinterpreter():
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        for _ in range(500): pass
    time.sleep(0.2)
in_subinterpreter()
"""

if sys.version_info >= (3, 13):
    import _interpreters as interpreters
else:
    import _xxsubinterpreters as interpreters


def visitor():
    before()
    assert interpreters.run_string(interpreters.create(), SCRIPT) is None
    after()


def before():
    spin(0.1)


def after():
    spin(0.1)


def resident():
    spin(0.4)


run_round(lambda: run_threads(visitor=visitor, resident=resident))
