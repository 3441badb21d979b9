"""What store.py calls, on loopback. Each yields its port."""

import itertools
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[2] / ".deps/debian-postgresql/usr/lib/postgresql/15/bin"
# It refuses to run as root. This hides root from it, and leaves it root's files.
NOT_ROOT = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []


@contextmanager
def postgresql() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        create = [f"{PROGRAMS}/initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust"]
        subprocess.check_output([*NOT_ROOT, *create, "-U", "store", folder])
        serve = [f"{PROGRAMS}/postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port)]
        serve += ["-k", "", "-c", "fsync=off"]
        with subprocess.Popen([*NOT_ROOT, *serve], stderr=subprocess.PIPE, text=True) as server:
            try:
                log = list(itertools.takewhile(is_starting, server.stderr or []))
                if server.poll() is not None:
                    raise SystemExit("PostgreSQL didn't start:\n" + "".join(log))
                yield port
            finally:
                server.send_signal(signal.SIGINT)


def is_starting(line: str) -> bool:
    return "ready to accept connections" not in line


@contextmanager
def upstream(delays_s: list[float]) -> Iterator[int]:
    """It answers one connection at a time, after each of these delays in turn."""

    def answer() -> None:
        with suppress(OSError):
            for delay_s in itertools.cycle(delays_s):
                with listener.accept()[0] as connection:
                    time.sleep(delay_s)
                    connection.sendall(b"!")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
