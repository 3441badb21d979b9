"""Threads that wait with known variables, and for each other's locks."""

import os
import threading

from protocol import await_go, await_parked, tell


class Order:
    def __repr__(self):
        os.abort()


def show(number, captured, *rest, api_token="hidden-1", **options):
    nothing, yes, no, order = None, True, False, Order()
    zero, negative, large, huge = 0, -5, 2**100, 2**500
    half, whole, tenth = 0.5, 3.0, 0.1
    text, wide, raw, empty = "plain", "größe €\x1b[2J", b"ab\xff", ""
    long_text, one, many = "x" * 10**6, (1,), list(range(10**5))
    settings = {"gone": 1, "host": "db", "password": "hidden-2", "deep": [[[1]]]}
    del settings["gone"]
    pairs = [(b"authorization", b"hidden-3")]
    address = "postgresql://shop:hidden-4@db/shop"
    path, form = "/login?code=hidden-5", b"user=a&password=hidden-6"
    body, request = '{"n": 1, "secret" : "hidden-7"}', b"GET /\nAuthorization: Bearer hidden-8"
    sessionid, command, sums = "hidden-9", ["x", "--password", "hidden-10"], "a=1: why?"
    loop = []
    loop.append(loop)
    unbound = 1
    del unbound

    def inner():
        never.acquire()
        return captured

    inner()
    return locals()


def take_both(own, other):
    with own:
        both_hold.wait()
        with other:
            pass


def take(lock):
    lock.acquire()


never, both_hold = threading.Lock(), threading.Barrier(2)
first, second = threading.RLock(), threading.RLock()
never.acquire()
jobs = {
    "shown": lambda: show(7, "cell", 1, 2, 3, size=4),
    "one": lambda: take_both(first, second),
    "two": lambda: take_both(second, first),
}
threads = [threading.Thread(target=job, name=name, daemon=True) for name, job in jobs.items()]
for thread in threads:
    thread.start()
await_parked(*threads)
bystander = threading.Thread(target=take, args=[first], name="bystander", daemon=True)
bystander.start()
await_parked(bystander)
tell(pid=os.getpid())
await_go()
