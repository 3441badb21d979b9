"""Forks three workers before anyone attaches. Each serves one request, and is then replaced."""

import contextlib
import os
import socket

from protocol import await_go, spin, tell

listener = socket.create_server(("127.0.0.1", 0))


def handle_request():
    connection, _ = listener.accept()
    spin(0.1)
    connection.sendall(str(os.getpid()).encode())


def fork_worker():
    pid = os.fork()
    if not pid:
        handle_request()
        os._exit(0)
    return pid


def request():
    with contextlib.closing(socket.create_connection(listener.getsockname())) as connection:
        pid = int(connection.recv(16))
    os.waitpid(pid, 0)
    fork_worker()
    return pid


tell(workers=[fork_worker() for _ in range(3)])
await_go()
tell(served_by=[request() for _ in range(6)])
await_go()
