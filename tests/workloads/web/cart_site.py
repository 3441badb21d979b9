"""A Flask site that serves two clients of its own, and ends.

/cart holds a lock while it waits for a slow peer, and keeps memory. /search computes.
"""

import logging
import socket
import threading
import time
from urllib.request import ProxyHandler, build_opener

import flask
from werkzeug.serving import make_server

app, lock, kept = flask.Flask(__name__), threading.Lock(), []
peer = socket.create_server(("127.0.0.1", 0))
arrivals = threading.Semaphore(0)


def answer_slowly():
    """The first cart of each pair gets its answer only once the second has come for the lock."""
    while True:
        with peer.accept()[0]:
            arrivals.acquire()
            arrivals.acquire()
            time.sleep(0.03)
        with peer.accept()[0]:
            time.sleep(0.03)


def query():
    with socket.create_connection(peer.getsockname()) as connection:
        connection.recv(1)


@app.get("/cart/<int:number>")
def cart(number):
    arrivals.release()
    with lock:
        query()
    kept.append(bytearray(2 << 20))
    return "ok"


@app.get("/search")
def search():
    return str(sum(len(str(n)) for n in range(100_000)))


def shop(together):
    for number in range(10):
        together.wait()
        for path in (f"cart/{number}", "search"):
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.port}/{path}").read()


logging.getLogger("werkzeug").setLevel("ERROR")
server = make_server("127.0.0.1", 0, app, threaded=True)
# A request ends after its client has the answer, and the process must not exit before then.
server.daemon_threads = False
for background in (answer_slowly, server.serve_forever):
    threading.Thread(target=background, daemon=True).start()
barrier = threading.Barrier(2)
for _ in range(2):
    threading.Thread(target=shop, args=[barrier]).start()
