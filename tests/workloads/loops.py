"""An event loop that idles, is blocked once by a client with its own epoll, and idles again.

loops.py KIND
"""

import contextlib
import selectors
import socket
import sys
import threading

from protocol import run_round

PAUSE_S = 0.3
# Each poll ends with a wait for a CPU, which is not idle time. So one poll outlasts the last pause.
POLL_S = 1


def blocking_client():
    ours, theirs = socket.socketpair()
    with ours, theirs, selectors.EpollSelector() as selector:
        selector.register(ours, selectors.EVENT_READ)
        selector.select(PAUSE_S)


async def steps(sleep):
    await sleep(PAUSE_S)
    blocking_client()
    await sleep(PAUSE_S)


def in_asyncio():
    import asyncio

    return lambda: asyncio.run(steps(asyncio.sleep))


def in_uvloop():
    import asyncio

    import uvloop

    return lambda: uvloop.new_event_loop().run_until_complete(steps(asyncio.sleep))


def in_trio():
    import trio

    return lambda: trio.run(steps, trio.sleep)


def with_green_sleep(sleep):
    return lambda: (sleep(PAUSE_S), blocking_client(), sleep(PAUSE_S))


def in_gevent():
    import gevent

    return with_green_sleep(gevent.sleep)


def in_eventlet():
    import eventlet

    return with_green_sleep(eventlet.sleep)


def with_timers(call_later, run, stop):
    def block():
        blocking_client()
        call_later(PAUSE_S, stop)

    def begin():
        call_later(PAUSE_S, block)
        run()

    return begin


def in_twisted():
    from twisted.internet import reactor

    return with_timers(reactor.callLater, reactor.run, reactor.stop)


def in_glib():
    from gi.repository import GLib

    def call_later(seconds, function):
        GLib.timeout_add(int(seconds * 1000), function)

    loop = GLib.MainLoop()
    return with_timers(call_later, loop.run, loop.quit)


def in_qt():
    from PySide2.QtCore import QCoreApplication, QTimer

    def call_later(seconds, function):
        QTimer.singleShot(int(seconds * 1000), function)

    def main():
        app.exec_()

    app = QCoreApplication([])
    return with_timers(call_later, main, app.quit)


def with_one_request(address, run, stop):
    def visit():
        threading.Event().wait(PAUSE_S)
        with socket.create_connection(address) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with contextlib.suppress(ConnectionResetError):
                connection.recv(1)
        threading.Event().wait(PAUSE_S)
        stop()

    def begin():
        threading.Thread(target=visit).start()
        run()

    return begin


def in_socketserver():
    import socketserver

    server = socketserver.TCPServer(("127.0.0.1", 0), lambda *_: blocking_client())
    return with_one_request(
        server.server_address, lambda: server.serve_forever(POLL_S), server.shutdown
    )


def with_dispatcher(module):
    class Listener(module.dispatcher):
        def handle_accept(self):
            with self.accept()[0]:
                blocking_client()

    listener = Listener()
    listener.create_socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind(("127.0.0.1", 0))
    listener.listen(1)
    address = listener.socket.getsockname()
    return with_one_request(address, lambda: module.loop(POLL_S), listener.del_channel)


def in_asyncore():
    import asyncore

    return with_dispatcher(asyncore)


def in_waitress():
    from waitress import wasyncore

    return with_dispatcher(wasyncore)


def run_loop():
    begin()
    return {}


begin = globals()[f"in_{sys.argv[1]}"]()
run_round(run_loop)
