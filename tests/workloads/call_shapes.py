"""Ways to reach a function. Each shape ends up calling the one that it is given."""

import asyncio
import contextlib
import ctypes
import functools


def recursion(stop, depth=7):
    return recursion(stop, depth - 1) if depth else stop()


def generators(stop):
    def inner():
        yield 1
        yield stop()

    def outer():
        yield from inner()

    return list(outer())


def thrown_into(stop):
    def catcher():
        try:
            yield
        except KeyError:
            yield stop()

    generator = catcher()
    next(generator)
    generator.throw(KeyError())


class Pause:
    def __await__(self):
        yield


def coroutines(stop):
    async def numbers():
        await Pause()
        yield stop()

    async def inner():
        async for _ in numbers():
            pass

    async def outer():
        await inner()

    for _ in outer().__await__():
        pass


class Built:
    def __init__(self, stop, depth):
        self.part = Built(stop, depth - 1) if depth else stop()


def constructors(stop):
    return Built(stop, 2)


class Lazy:
    def __init__(self, stop):
        self.stop = stop

    @property
    def value(self):
        return self[0]

    def __getitem__(self, index):
        return self.missing

    def __getattr__(self, name):
        return self.stop()


def properties(stop):
    return Lazy(stop).value


def through_c(stop):
    def key(_):
        return functools.partial(callback)()

    callback = ctypes.CFUNCTYPE(None)(functools.lru_cache(0)(lambda: stop() or None))
    return sorted([1], key=key)


def comprehensions(stop):
    return [{n: sum(stop() or 0 for _ in "a") for n in "a"} for _ in "a"]


@contextlib.contextmanager
def on_exit(stop):
    try:
        yield
    finally:
        stop()


def unwinding(stop):
    with contextlib.suppress(KeyError), on_exit(stop):
        raise KeyError


def class_body(stop):
    class Body:
        value = max(
            0,
            stop() or 0,
        )

    return Body


def asyncio_task(stop):
    async def job():
        await asyncio.sleep(0)
        stop()

    async def main():
        await asyncio.gather(job())

    asyncio.run(main())


SYNCHRONOUS = [
    recursion,
    generators,
    thrown_into,
    coroutines,
    constructors,
    properties,
    through_c,
    comprehensions,
    unwinding,
    class_body,
]
ALL = [*SYNCHRONOUS, asyncio_task]
