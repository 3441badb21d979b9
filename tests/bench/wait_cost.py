"""How long a traced program waits for pitviper: `make bench`, as root, on an idle machine.

A process forks children, and each times its first call, in which the hook asks for its memory.
"""

import os
import signal
import statistics
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from measuring import print_heading, print_row

from harness.environment import CONDA_314, DEBIAN
from harness.obedient import launched_obedient, order
from harness.processes import Child

FORK_COUNT = 200
PROGRAM = f"""if 1:
    import struct, time
    read_end, write_end = os.pipe()
    result = []
    for _ in range({FORK_COUNT}):
        if not (pid := os.fork()):
            start = time.monotonic()
            leaf()
            os.write(write_end, struct.pack("d", time.monotonic() - start))
            os._exit(0)
        result += struct.unpack("d", os.read(read_end, 8))
        os.waitpid(pid, 0)
"""


@contextmanager
def busy_machine(_):
    with ExitStack() as stack:
        for _ in range(3 * len(os.sched_getaffinity(0))):
            stack.enter_context(Child(["timeout", "120", "sh", "-c", "while :; do :; done"]))
        yield


@contextmanager
def stopped(tracing):
    os.kill(tracing.pid, signal.SIGSTOP)
    yield
    os.kill(tracing.pid, signal.SIGCONT)


def main():
    cases = {"idle": nullcontext, "three busy loops for each CPU": busy_machine, "stopped": stopped}
    print_heading("Milliseconds. The goal is 50.", "Python", "Case", "Median", "Longest")
    with tempfile.TemporaryDirectory() as folder:
        for python in (DEBIAN, CONDA_314):
            for name, condition in cases.items():
                with launched_obedient(Path(folder), python) as (tracing, target):
                    with condition(tracing):
                        waits_ms = [1000 * seconds for seconds in order(target, PROGRAM)]
                    tracing.wait()
                print_row(
                    python, name, f"{statistics.median(waits_ms):.2f}", f"{max(waits_ms):.1f}"
                )


if __name__ == "__main__":
    main()
