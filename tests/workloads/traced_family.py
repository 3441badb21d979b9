"""Starts a child that makes 500 calls and then ends in some way: traced_family.py WAY"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time


def leaf():
    pass


def calls():
    for _ in range(500):
        leaf()


def last_words(end):
    calls()
    end()


def in_fork(end):
    pid = os.fork()
    if not pid:
        last_words(end)
    os.waitpid(pid, 0)


def in_process(method):
    process = multiprocessing.get_context(method).Process(target=calls)
    process.start()
    process.join()


def exit_from_another_thread():
    threading.Thread(target=lambda: (time.sleep(0.01), os._exit(0))).start()
    while True:
        pass


def is_stopped(task_path):
    with open(f"{task_path}/stat") as stat:
        return stat.read().rpartition(") ")[2].startswith("T")


def behind_a_stopped_tracer():
    os.kill(os.getppid(), signal.SIGSTOP)
    # Each of its threads stops in its own time.
    for task in os.scandir(f"/proc/{os.getppid()}/task"):
        while not is_stopped(task.path):
            os.sched_yield()
    in_fork(lambda: ([calls() for _ in range(9)], os._exit(0)))
    os.kill(os.getppid(), signal.SIGCONT)


AGAIN = [sys.executable, __file__, "none"]
WAYS = {
    "none": lambda: None,
    "exit": lambda: in_fork(sys.exit),
    "_exit": lambda: in_fork(lambda: os._exit(0)),
    "killed": lambda: in_fork(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "unanswered": behind_a_stopped_tracer,
    "cut_short": lambda: in_fork(exit_from_another_thread),
    "exec_other": lambda: in_fork(lambda: os.execv("/bin/true", ["true"])),
    "exec_python": lambda: in_fork(lambda: os.execv(sys.executable, AGAIN)),
    "subprocess": lambda: subprocess.run(["sh", "-c", '"$@"; true', "sh", *AGAIN], check=True),
    "spawn": lambda: in_process("spawn"),
    "forkserver": lambda: in_process("forkserver"),
}

if __name__ == "__main__":
    # These are still in the buffer at the fork, and must not be counted in the child again.
    for _ in range(7):
        leaf()
    WAYS[sys.argv[1]]()
