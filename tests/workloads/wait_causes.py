"""Waits on peers, locks and the GIL. The arguments are a case and, as JSON, what it takes."""

import contextlib
import fcntl
import http.server
import json
import os
import resource
import socket
import sys
import threading
import time

from protocol import await_parked, run_round, spin


def ask(connection):
    connection.sendall(b"?")
    connection.recv(1)


def connect(address, timeout_s=None):
    if isinstance(address, str):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        return connection
    return socket.create_connection(tuple(address), timeout_s)


def peers(addresses, secure_address):
    connections = [connect(address, 100 if i % 2 else None) for i, address in enumerate(addresses)]
    import ssl  # The tests' musl build has none.

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connections.append(context.wrap_socket(connect(secure_address, 100)))
    for _ in range(3):
        for connection in connections:
            ask(connection)


def serve(fd):
    listener = socket.socket(fileno=fd)
    for _ in range(3):
        listener.accept()[0].recv(1)


def blocked(address, lock_path):
    """These waits are still open when the recording ends."""
    connection, file = connect(address, 100), os.open(lock_path, os.O_RDONLY)
    jobs = [lambda: connection.recv(1), lambda: fcntl.flock(file, fcntl.LOCK_EX)]
    threads = [threading.Thread(target=job, daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    await_parked(*threads)


def hold_long(lock, is_held):
    with lock:
        is_held.set()
        time.sleep(0.06)


def hold_briefly(lock, is_held):
    with lock:
        is_held.set()
        time.sleep(0.02)


def want(lock):
    with lock:
        pass


def time_out(lock):
    lock.acquire(timeout=0.02)


def locks(kind):
    lock, never_free = getattr(threading, kind)(), threading.Lock()
    never_free.acquire()
    for _ in range(5):
        for hold in (hold_long, hold_briefly):
            is_held = threading.Event()
            holder = threading.Thread(target=hold, args=[lock, is_held])
            holder.start()
            is_held.wait()
            want(lock)
            holder.join()
        time_out(never_free)


def want_in_turn(lock, is_held):
    is_held.wait()
    with lock:
        pass


def queue(kind):
    """Each waiter but the first is woken by another waiter."""
    lock = getattr(threading, kind)()
    for _ in range(5):
        is_held = threading.Event()
        jobs = [*[want_in_turn] * 4, hold_long]
        threads = [threading.Thread(target=job, args=[lock, is_held]) for job in jobs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


def keep_polling(connection):
    connection.sendall(b"?")
    while True:
        with contextlib.suppress(socket.timeout):
            return connection.recv(1)


def polls(address):
    connection = connect(address, 0.02)
    for _ in range(2):
        keep_polling(connection)
        spin(0.005)


def keep_alive(fd):
    connection, address = socket.socket(fileno=fd).accept()
    http.server.BaseHTTPRequestHandler(connection, address, None)


def hog(is_done):
    while not is_done:
        sum(range(1000))


def nap():
    time.sleep(0.001)


def gil():
    is_done = []
    holder = threading.Thread(target=hog, args=[is_done])
    holder.start()
    for _ in range(100):
        nap()
    is_done.append(True)
    holder.join()


def always_brief():
    time.sleep(0.005)


def rarely_long():
    time.sleep(0.25)


def tail():
    for number in range(100):
        always_brief()
        if number % 50 == 25:
            rarely_long()


def very_brief(count):
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    for _ in range(count):
        time.sleep(0.0002)
    return {"switches": resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before}


run_round(lambda: globals()[sys.argv[1]](*json.loads(sys.argv[2])) or {})
