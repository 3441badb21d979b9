"""Programs that are not what they first seem: disguises.py KIND [ARGUMENT]"""

import ctypes
import os
import sys
import time
import zlib

from protocol import run_round, spin


def hot():
    return {"cpu": spin(0.3)}


def second_libpython():
    """As a C++ library's dependency can: it is loaded, and never started."""
    ctypes.CDLL(sys.argv[2])
    return hot


def renamed():
    hot.__code__ = hot.__code__.replace(co_name="given_name")
    return hot


def retitled():
    from setproctitle import setproctitle

    def fork():
        pid = os.fork()
        if not pid:
            time.sleep(0.3)
            setproctitle("shop: worker")
            time.sleep(0.7)
            os._exit(0)
        os.waitpid(pid, 0)
        return {"pid": pid}

    return fork


def through_c():
    data = os.urandom(1 << 16)

    def compress(_):
        return len(zlib.compress(data))

    def outer():
        end = time.thread_time() + 0.4
        while time.thread_time() < end:
            sorted(range(5), key=compress)
        return {}

    return outer


run_round(globals()[sys.argv[1]]())
