import socket
import time


def query(seconds):
    """Waits on a socket, as for a database."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.settimeout(seconds)
        try:
            ours.recv(1)
        except TimeoutError:
            return


def compute(cpu_seconds):
    start = time.thread_time()
    while time.thread_time() - start < cpu_seconds:
        sum(range(1000))
