"""pitviper and the other samplers, each attached to all threads of a process for some seconds."""

import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from measuring import cpu_seconds

from harness.capture import Capture
from harness.environment import DEPS, PITVIPER, TIMEOUT_S, Python
from harness.processes import POLL_S, Child

PY_SPY = DEPS / "py-spy" / "bin" / "py-spy"


@dataclass(frozen=True)
class Sampler:
    name: str
    program: tuple
    options: str
    # It takes hz x seconds samples however long that takes, so its rate shows only in its lifetime.
    stops_by_count: bool = False

    def __str__(self):
        return self.name

    @contextmanager
    def attached(self, pid, hz, seconds, path):
        """Yields its process, and waits for that to end."""
        values = {"pid": pid, "hz": hz, "period_us": 10**6 // hz, "seconds": seconds}
        # pitviper would not replace a peer's file.
        path.unlink(missing_ok=True)
        command = [*self.program, *self.options.format(**values).split(), "-o", path]
        with Child(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            await_steady(child)
            yield child
            child.process.wait(TIMEOUT_S)

    def rate_hz(self, path, tid, seconds):
        """pitviper samples only a thread that runs, and measures its waits."""
        if self is PITVIPER_RECORD:
            capture = Capture(path)
            return capture.report["cpu_samples"] / capture.states(tid)["cpu"]
        lines = [line for line in path.read_text().splitlines() if re.match(thread(tid), line)]
        if self is AUSTIN:
            return len(lines) / seconds
        return sum(int(line.rsplit(" ", 1)[1]) for line in lines) / seconds


def thread(tid):
    return rf"tid:{tid};|thread \({tid}\)|P\d+;T0:{tid}[; ]"


def await_steady(child):
    """Not all of them say when they have started up, which keeps a CPU busy."""
    for _ in range(int(0.6 / POLL_S)):
        before = cpu_seconds(child.pid)
        time.sleep(POLL_S)
        if before > 0 and cpu_seconds(child.pid) - before < POLL_S / 2:
            return


PY_SPY_OPTIONS = "record -f raw --idle --threads -p {pid} -r {hz} -d {seconds}"
PITVIPER_RECORD = Sampler("pitviper", (PITVIPER,), "record -p {pid} -F {hz} -d {seconds}")
AUSTIN = Sampler(
    "Austin", (DEPS / "peers" / "bin" / "austin",), "--gc -p {pid} -i {period_us} -x {seconds}"
)
# Each interpreter has those that can read it.
PEERS_BY_PYTHON = {
    Python("3.13"): [
        Sampler("py-spy", (PY_SPY,), PY_SPY_OPTIONS, stops_by_count=True),
        Sampler(
            "py-spy --nonblocking",
            (PY_SPY,),
            f"{PY_SPY_OPTIONS} --nonblocking",
            stops_by_count=True,
        ),
        AUSTIN,
    ],
    Python("3.15"): [
        Sampler(
            "3.15's sampler",
            (Python("3.15").path, "-m", "profiling.sampling"),
            "attach --all-threads --collapsed -r {hz} -d {seconds} {pid}",
        )
    ],
}
