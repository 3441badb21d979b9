"""Has one worker from the start, and starts another on go: forking_service.py fork|exec"""

import os
import subprocess
import sys
import time

from protocol import await_go, tell


def leaf():
    pass


def work_on_demand(pipe):
    while os.read(pipe, 1):
        for _ in range(500):
            leaf()
        tell(pid=os.getpid())
    os._exit(0)


def fork_worker():
    reading, writing = os.pipe()
    if not os.fork():
        os.close(writing)
        work_on_demand(reading)
    return writing


def until_traced():
    """In a new program, which the tracer finds a moment after it starts."""
    while not any(map(sys.monitoring.get_tool, range(6))):
        time.sleep(0.001)
    for _ in range(500):
        leaf()
    tell(pid=os.getpid())


if sys.argv[1] == "worker":
    until_traced()
else:
    first = fork_worker()
    tell()
    await_go()
    os.write(first, b".")
    await_go()
    if sys.argv[1] == "fork":
        os.write(fork_worker(), b".")
    else:
        subprocess.run([sys.executable, __file__, "worker"], check=True)
    await_go()
