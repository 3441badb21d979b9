"""A thread runs code with a state that the main thread made: borrowed_state.py KIND [LIBRARY]"""

import ctypes
import sys
import threading

from protocol import run_round

CODE = """
import time
def borrower():
    while time.thread_time() < 0.4:
        for _ in range(5000): pass
borrower()
"""


def by_run_string():
    import _xxsubinterpreters as interpreters

    def lend():
        thread = threading.Thread(target=interpreters.run_string, args=[interpreter, CODE])
        thread.start()
        thread.join()
        return {"tid": thread.native_id}

    interpreter = interpreters.create()
    return lend


def by_library(is_in_subinterpreter):
    make_state = ctypes.PyDLL(sys.argv[2]).make_state
    make_state.restype = ctypes.c_void_p
    state = ctypes.c_void_p(make_state(is_in_subinterpreter))
    return lambda: {"tid": ctypes.CDLL(sys.argv[2]).run_in_new_thread(state, CODE.encode())}


run_round(by_run_string() if sys.argv[1] == "run_string" else by_library(sys.argv[1] == "sub"))
