"""What --requests adds to an empty request, beside ddtrace's profiler with endpoint collection.

One process takes turns with and without the hook's wrappers. ddtrace can't be taken out again, so
it has a process of its own, which takes turns with a plain one. That process has no network, and
sends its spans to a Unix socket of this benchmark's.
"""

import http.server
import os
import socketserver
import statistics
import subprocess
import tempfile
import threading
from pathlib import Path

from measuring import HERE, OTHER_CPU, TARGET_CPU, cpu_seconds, print_heading, print_row, quartiles

from harness.environment import DEPS
from harness.marked_servers import request_counts
from harness.processes import Conversation, Recording, Target
from harness.web import OLDER, RECENT, site_env

ROUNDS = 100
DDTRACE = DEPS / "ddtrace/site-packages"


class SpanSink(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    do_GET = do_POST = do_PUT = answer


def command_for(python, framework):
    return ["taskset", "--cpu-list", TARGET_CPU, python.path, HERE / "empty_views.py", framework]


def time_request_us(target, how="marked"):
    target.process.stdin.write(f"{how}\n".encode())
    return target.receive()


def measure_pitviper(folder, python, framework):
    """Returns each round's plain and added microseconds, and the recorder's for each request."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": site_env(python)}
    arguments = ["--requests", "--", *command_for(python, framework)]
    with Recording(folder / "bench.pvp", *arguments, **pipes) as recording:
        target = Conversation(recording.process)
        request_count = target.receive() * ROUNDS
        start_s = cpu_seconds(recording.pid)
        os.sched_setaffinity(recording.pid, {OTHER_CPU})
        rounds = [
            (time_request_us(target, "unmarked"), time_request_us(target)) for _ in range(ROUNDS)
        ]
        own_us = (cpu_seconds(recording.pid) - start_s) / request_count * 1e6
        assert list(request_counts(recording.wait()).values()) == [request_count]
    return [plain for plain, _ in rounds], [marked - plain for plain, marked in rounds], own_us


def measure_ddtrace(folder, python, framework):
    env = site_env(python)
    command = command_for(python, framework)
    traced_env = {
        "PYTHONPATH": f"{DDTRACE}/ddtrace/bootstrap:{DDTRACE}:{env['PYTHONPATH']}",
        "DD_PROFILING_ENABLED": "true",
        "DD_PROFILING_ENDPOINT_COLLECTION_ENABLED": "true",
        "DD_PROFILING_OUTPUT_PPROF": str(folder / framework),
        "DD_INSTRUMENTATION_TELEMETRY_ENABLED": "false",
        "DD_REMOTE_CONFIGURATION_ENABLED": "false",
        "DD_CRASHTRACKING_ENABLED": "false",
        "DD_TRACE_AGENT_URL": f"unix://{folder}/spans",
    }
    with (
        Target(command, env=env) as plain,
        Target(["unshare", "--net", *command], env=traced_env) as traced,
    ):
        added_us = [time_request_us(traced) - time_request_us(plain) for _ in range(ROUNDS // 5)]
        traced.process.communicate()
    assert list(folder.glob(f"{framework}*.pprof"))
    return added_us


def main():
    titles = ["Python", "Framework", "Plain", "--requests adds; goal 5", "pitviper's own CPU"]
    print_heading("Microseconds for each request", *titles, "ddtrace adds")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sink = socketserver.UnixStreamServer(str(folder / "spans"), SpanSink)
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        for python in (OLDER, RECENT):
            for framework in ("django", "fastapi"):
                plain_us, added_us, own_us = measure_pitviper(folder, python, framework)
                cells = [
                    f"{statistics.median(plain_us):.0f}",
                    quartiles(added_us, 1),
                    f"{own_us:.1f}",
                ]
                rival = (
                    quartiles(measure_ddtrace(folder, python, framework), 0)
                    if python == RECENT
                    else ""
                )
                print_row(python, framework, *cells, rival)


if __name__ == "__main__":
    main()
