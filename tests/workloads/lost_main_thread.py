"""Goes on as garbage.py without its first thread: lost_main_thread.py exec|exit"""

import ctypes
import os
import runpy
import sys
import threading
import time

how = sys.argv[1]
sys.argv = [os.path.join(os.path.dirname(__file__), "garbage.py"), "0.5"]


def main_thread_is_gone():
    with open(f"/proc/{os.getpid()}/stat") as stat:
        return stat.read().rsplit(")", 1)[1].split()[0] == "Z"


def successor():
    if how == "exec":
        os.execv(sys.executable, [sys.executable, *sys.argv])
    while not main_thread_is_gone():
        time.sleep(0.001)
    runpy.run_path(sys.argv[0])


threading.Thread(target=successor, name="successor").start()
if how == "exit":
    ctypes.CDLL(None).pthread_exit(0)
