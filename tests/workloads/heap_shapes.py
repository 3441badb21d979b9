"""Makes objects of every shape, says how many and how large, and then holds still."""

import array
import collections
import datetime
import functools
import io
import queue
import sys
import threading
import types
import weakref

from protocol import await_go, tell

COUNT = 5000
LARGE_BYTES = 1 << 20


class Session:
    def __init__(self, number):
        self.number = number
        self.cart = [Item()]


class Item:
    __slots__ = ("__weakref__",)


class Registry:
    class Entry:
        pass


Registry.entries = [Registry.Entry() for _ in range(COUNT)]


class Link:
    def __init__(self, following):
        self.following = following


class Wide:
    """Too large for a pool."""

    __slots__ = tuple(f"slot_{number}" for number in range(100))


def subclass(base):
    return type("My" + base.__name__.title(), (base,), {"__module__": __name__})


def make_large():
    """One instance for each of these, whose bytes are mostly in a buffer."""
    numbers = range(LARGE_BYTES // 8)
    contents = {
        str: "é" * LARGE_BYTES,
        bytes: b"x" * LARGE_BYTES,
        int: 1 << 8 * LARGE_BYTES,
        tuple: [None] * len(numbers),
        list: [None] * len(numbers),
        collections.deque: [None] * len(numbers),
        set: numbers,
        dict: dict.fromkeys(numbers),
        collections.OrderedDict: dict.fromkeys(numbers),
    }
    made = [subclass(base)(content) for base, content in contents.items()]
    made += [subclass(array.array)("d", numbers)]
    if sys.version_info < (3, 15):
        made += [subclass(bytearray)(contents[bytes])]
    return made


def fail():
    local = [InTraceback() for _ in range(COUNT)]
    raise ValueError(len(local))


def catch():
    try:
        fail()
    except ValueError as error:
        return error


def suspended():
    local = [InGenerator() for _ in range(COUNT)]
    yield len(local)


def closure():
    enclosed = [InClosure() for _ in range(COUNT)]
    return lambda: enclosed


@functools.lru_cache(maxsize=None)
def cached(number):
    return InCache()


def hold(ready):
    backlog = [InFrame() for _ in range(COUNT)]
    PER_THREAD.items = [InThreadLocal() for _ in range(COUNT)]
    ready.set()
    threading.Event().wait()
    return backlog


InTraceback, InGenerator, InClosure, InCache, InFrame, InThreadLocal, Freed, Decoy = (
    type(name, (), {"__slots__": ()})
    for name in [
        "InTraceback",
        "InGenerator",
        "InClosure",
        "InCache",
        "InFrame",
        "InThreadLocal",
        "Freed",
        "Decoy",
    ]
)
SESSIONS = {f"secret-{number}": Session(number) for number in range(COUNT)}
WEAK_ITEMS = weakref.WeakSet(session.cart[0] for session in SESSIONS.values())
APP = types.SimpleNamespace(wide=collections.deque(Wide() for _ in range(COUNT)))
CHAIN = functools.reduce(lambda link, _: Link(link), range(COUNT), None)
TIMES = [datetime.time(second=number % 60) for number in range(COUNT)]
LARGE, ERROR, GENERATOR, CLOSURE = make_large(), catch(), suspended(), closure()
PER_THREAD, QUEUE = threading.local(), queue.SimpleQueue()
TEXT, InQueue = io.StringIO("x" * LARGE_BYTES), type("InQueue", (), {})
for _ in range(COUNT):
    QUEUE.put(InQueue())
next(GENERATOR)
list(map(cached, range(COUNT)))
# These look like objects: a small number or None's address, and then a type's.
DECOYS = [([None, Decoy], (Decoy,), [None, None, 1, Decoy], {1: Decoy}) for _ in range(COUNT)]
SURVIVORS = [Freed() for _ in range(100 * COUNT)][::100]
in_thread = threading.Event()
threading.Thread(target=hold, args=[in_thread], daemon=True).start()
in_thread.wait()
tell(count=COUNT, sizes={type(one).__name__: sys.getsizeof(one) for one in LARGE})
await_go()
# Each search for holders would walk them again.
del LARGE
tell()
await_go()
