"""A host's Python: host_crowd.py LIFE_SECONDS

200 processes, of which three are busy. Each second 20 more start, and live that long. Of those that
stay, one in four wakes each second. Each go is answered with how many have been started. Each of
those has its number as its argument.
"""

import itertools
import signal
import subprocess
import sys
import threading
import time

LIFE_SECONDS = float(sys.argv[1])
PROCESS_COUNT, BUSY_COUNT, STARTS_PER_SECOND = 200, 3, 20
# Each has functions of its own, as new code would.
BUSY = """
import itertools, time
for serial in itertools.count():
    scope = {}
    exec(f"def job_{serial}(): return sum(n * n for n in range(100_000))", scope)
    scope[f"job_{serial}"]()
    time.sleep(0.02)
"""
WAKEFUL = "import threading, time\nwhile True: time.sleep(1)"
IDLE = "import threading, time; time.sleep({})"
started_count = 0


def start(code, *arguments):
    command = [sys.executable, "-I", "-S", "-c", code, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL)


def keep_starting():
    global started_count
    began = time.monotonic()
    for started_count in itertools.count():
        time.sleep(max(0, began + started_count / STARTS_PER_SECOND - time.monotonic()))
        if started_count % 2:
            start(IDLE.format(LIFE_SECONDS), str(started_count))
        else:
            shell.stdin.write(b"%d\n" % started_count)


# Half of them have a parent that is not Python, and so must be discovered.
LOOP = 'while read line; do "$@" "$line" & done'
shell_command = [
    "sh",
    "-c",
    LOOP,
    "sh",
    sys.executable,
    "-I",
    "-S",
    "-c",
    IDLE.format(LIFE_SECONDS),
]
shell = subprocess.Popen(shell_command, stdin=subprocess.PIPE, bufsize=0)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for number in range(max(BUSY_COUNT, PROCESS_COUNT - int(LIFE_SECONDS * STARTS_PER_SECOND))):
    start(BUSY if number < BUSY_COUNT else IDLE.format(10**6) if number % 4 else WAKEFUL)
threading.Thread(target=keep_starting, daemon=True).start()
time.sleep(LIFE_SECONDS + 1)
print("{}", flush=True)
for _ in sys.stdin:
    print(started_count, flush=True)
