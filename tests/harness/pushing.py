"""Drives tests/tools/push_captures, with captures that are made up."""

import json
import re
import subprocess
import time

from .environment import TIMEOUT_S, TOOLS
from .processes import Child, read_line
from .trace_builder import Function, Trace

DIRECT = {"no_proxy": "*", "SSL_CERT_FILE": "", "PITVIPER_PUSH_AUTH": ""}


def save(trace, path, labels=None, age_s=0):
    """As a sampled capture that began just now. labels has a dict for each pid."""

    def describe_labels(match):
        pairs = (labels or {}).get(int(match[1]), {}).items()
        return match[0] + "".join(
            f" labels {{ key: {trace.string(name)} value: {trace.string(value)} }}"
            for name, value in pairs
        )

    def amend(message):
        message = re.sub(r"processes \{ pid: (\d+)", describe_labels, message)
        return f"{message}\nstart_unix_ns: {time.time_ns() - age_s * 10**9}"

    for pairs in (labels or {}).values():
        for text in (*pairs, *pairs.values()):
            trace.string(text)
    return trace.save(path, timeline=False, kind="SAMPLED", damage=amend)


def save_naps(folder, *services, age_s=0):
    """Makes one request for each service, in this order."""
    trace = Trace()
    for pid, _ in enumerate(services, 1):
        trace.thread(tid=pid, pid=pid).add([Function("nap")], 1000, "SLEEP")
    labels = {pid: {"service": service} for pid, service in enumerate(services, 1)}
    return save(trace, folder / f"{services[0]}.pvp", labels, age_s)


def services_of(server):
    """Sorted, since requests that are open together arrive in any order."""
    return sorted(pushed.labels["service_name"] for pushed in server.accepted)


class Pusher(Child):
    """Each command returns the counts that aren't zero."""

    def __init__(self, url, env=None, before=(), **options):
        words = [f"{name}={value}" for name, value in options.items()]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*before, TOOLS / "push_captures", url, *words]
        super().__init__(command, env=DIRECT | (env or {}), **pipes)

    def tell(self, command):
        self.process.stdin.write(f"{command}\n".encode())
        line = read_line(self.process.stdout)
        assert line, self.process.stderr.read().decode()
        return {name: count for name, count in json.loads(line).items() if count}

    def add(self, capture):
        return self.tell(f"add {capture.paths[0]}")

    def settle(self):
        return self.tell("settle")

    def wait_for_failures(self, count):
        return self.tell(f"fail {count}")

    def stop(self, flush_ms=0, status=0):
        """Returns the log."""
        log = self.process.communicate(f"stop {flush_ms}\n".encode(), TIMEOUT_S)[1].decode()
        assert self.process.returncode == status, log
        return log


def push(url, *captures, **options):
    """Returns the counts and the log, once nothing is left to send."""
    with Pusher(url, **options) as pusher:
        for capture in captures:
            pusher.add(capture)
        return pusher.settle(), pusher.stop()
