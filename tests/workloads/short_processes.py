"""Runs 10 children that live about 100 ms each: short_processes.py fork|exec

Each makes a function named after its own PID. Forked ones make it at the same address.
"""

import os
import subprocess
import sys

from protocol import run_round

CHILD = """
import os, time
exec(f'''def child_{os.getpid()}():
    end = time.thread_time() + 0.05
    while time.thread_time() < end: pass
    time.sleep(0.03)
child_{os.getpid()}()''', {"time": time})
"""


def run_child():
    if sys.argv[1] == "exec":
        with subprocess.Popen([sys.executable, "-S", "-c", CHILD]) as child:
            return child.pid
    pid = os.fork()
    if not pid:
        exec(CHILD, {})
        os._exit(0)
    return os.waitpid(pid, 0)[0]


run_round(lambda: {"pids": [run_child() for _ in range(10)]})
