"""Waits on peers, locks and the GIL. The arguments are a case and, as JSON, what it takes."""

import contextlib
import fcntl
import functools
import http.server
import itertools
import json
import mmap
import os
import resource
import socket
import sys
import tempfile
import threading
import time

from protocol import await_parked, blocking_call, run_round, spin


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


def await_blocked(thread):
    """In a system call. To look releases the GIL, so with two threads it is no wait for the GIL."""
    while blocking_call(thread.native_id) in (None, -1):
        time.sleep(0.0005)


def hold_long(lock, is_held, await_waiters, seconds):
    with lock:
        is_held.set()
        await_waiters()
        time.sleep(seconds)
        return time.monotonic()


def hold_briefly(lock, is_held, await_waiters, seconds):
    with lock:
        is_held.set()
        await_waiters()
        time.sleep(seconds)


def want(lock):
    with lock:
        pass


def time_out(lock):
    lock.acquire(timeout=0.02)


def wait_behind(hold, lock, seconds):
    """Returns how long the wait really took."""
    is_held = threading.Event()
    await_waiter = functools.partial(await_blocked, threading.current_thread())
    through_read, through_write = os.pipe()

    def hold_and_stay():
        hold(lock, is_held, await_waiter, seconds)
        # Without a GIL, a thread that ends takes locks of the interpreter, which the waiter needs.
        os.read(through_read, 1)

    holder = threading.Thread(target=hold_and_stay)
    holder.start()
    is_held.wait()
    start = time.monotonic()
    want(lock)
    waited_s = time.monotonic() - start
    os.close(through_write)
    holder.join()
    os.close(through_read)
    return waited_s


def locks(kind):
    """If a busy machine stretches a brief hold, the long one grows with it."""
    lock, never_free = getattr(threading, kind)(), threading.Lock()
    never_free.acquire()
    for _ in range(5):
        brief_s = wait_behind(hold_briefly, lock, 0.02)
        wait_behind(hold_long, lock, max(0.06, 2 * brief_s))
        time_out(never_free)


def across_a_cut():
    """A recording closes a window every 4 s. Only the last of these waits lasts past one."""
    lock = threading.Lock()
    for hold, seconds in [(hold_briefly, 0.6), (hold_long, 0.3), (hold_long, 4)]:
        wait_behind(hold, lock, seconds)


def wait_for_another_lock():
    is_over = threading.Event()
    threading.Timer(0.012, is_over.set).start()
    is_over.wait()


def want_in_turn(lock, is_held, inner_wait_cnt):
    is_held.wait()
    with lock:
        for _ in range(inner_wait_cnt):
            wait_for_another_lock()


def queue_once(lock, hold_s, inner_wait_cnt):
    """Returns how long the lock took to pass through all the waiters."""
    is_held = threading.Event()
    arguments = [lock, is_held, inner_wait_cnt]
    waiters = [threading.Thread(target=want_in_turn, args=arguments) for _ in range(4)]
    for waiter in waiters:
        waiter.start()
    released = hold_long(lock, is_held, lambda: await_parked(*waiters), hold_s)
    for waiter in waiters:
        waiter.join()
    return time.monotonic() - released


def queue(kind, inner_wait_cnt):
    """Each waiter but the first is woken by another waiter.

    A waiter that gets no CPU may keep the lock for longer than the holder did, and is then rightly
    blamed. Such a round is followed by one that outweighs it.
    """
    lock = getattr(threading, kind)()
    rounds = owed_s = 0
    while rounds < 3 or owed_s > 0:
        start, hold_s = time.monotonic(), max(0.2, owed_s)
        if queue_once(lock, hold_s, inner_wait_cnt) < hold_s:
            owed_s -= hold_s
        else:
            owed_s += 10 * (time.monotonic() - start)
        rounds += 1


def page_on_disk():
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(bytes(mmap.PAGESIZE))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return mmap.mmap(file.fileno(), 0)


def keep_polling(connection, page):
    """It asks only after 15 polls, so that as many time out on a busy machine too."""
    counts = itertools.count()
    while True:
        count = next(counts)
        if count == 7:
            page.read_byte()
        if count == 15:
            connection.sendall(b"?")
        with contextlib.suppress(socket.timeout):
            return connection.recv(1)


def polls(address):
    connection = connect(address, 0.02)
    for _ in range(2):
        keep_polling(connection, page_on_disk())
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
