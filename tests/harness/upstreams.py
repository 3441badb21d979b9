"""Servers on loopback, in the test's own process, that are slow to answer."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress


@contextmanager
def upstream(listener, delay_s, tls=None):
    """It answers each byte after a delay. Yields the address to connect to."""

    def answer(connection):
        with suppress(OSError), tls.wrap_socket(connection, True) if tls else connection as peer:
            while peer.recv(1):
                time.sleep(delay_s)
                peer.sendall(b"!")

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

    with listener:
        threading.Thread(target=accept, daemon=True).start()
        address = listener.getsockname()
        yield address if isinstance(address, str) else address[:2]
        listener.shutdown(socket.SHUT_RDWR)


def loopback():
    return socket.create_server(("127.0.0.1", 0))


def make_certificate(path, name="IP:127.0.0.1"):
    """With its key."""
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    command += ["-keyout", "-", "-out", "-", "-addext", f"subjectAltName={name}"]
    path.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return path
