"""A PostgreSQL server of a test's own, on loopback."""

import signal
import subprocess
from contextlib import contextmanager

from .environment import DEPS, TIMEOUT_S, require
from .upstreams import loopback

PROGRAMS = DEPS / "postgresql/bin"
# It refuses to run as root. This hides root from it, and leaves it root's files.
NOT_ROOT = ("unshare", "--map-user=65534", "--map-group=65534")


@contextmanager
def postgresql(folder, user):
    """Yields its port, once it takes connections."""
    require(PROGRAMS.exists(), f"{PROGRAMS}; scripts/test fetches it")
    create = [*NOT_ROOT, PROGRAMS / "initdb", "--no-sync", "--auth=trust", "-U", user, folder]
    subprocess.run(create, check=True, capture_output=True, timeout=TIMEOUT_S)
    with loopback() as unused:
        port = unused.getsockname()[1]
    serve = [*NOT_ROOT, PROGRAMS / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", str(port)]
    serve += ["-k", "", "-c", "lc_messages=C", "-c", "fsync=off"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready to accept connections" in line for line in server.stderr)
            yield port
        finally:
            server.send_signal(signal.SIGINT)
