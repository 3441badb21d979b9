"""Every way to enter and leave a function, the same on each run."""

import contextlib
import functools
import types


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def leaf(value=None):
    return value


def fails(depth):
    if depth:
        fails(depth - 1)
    raise ValueError


def exceptions():
    for depth in range(4):
        try:
            fails(depth)
        except ValueError:
            leaf()
        finally:
            leaf()


def two_steps():
    yield leaf()
    yield leaf()


def tree(depth):
    if depth:
        yield from tree(depth - 1)
        yield from tree(depth - 1)
    yield depth


def catches():
    while True:
        try:
            yield
        except KeyError:
            leaf()


def delegates(inner):
    try:
        yield from inner
    finally:
        leaf()


def filters(inner):
    for item in inner():
        yield item, None


def never_started():
    yield


def generators():
    list(two_steps())
    sum(tree(3))
    never_started()
    for _ in two_steps():
        leaf()
    abandoned = delegates(two_steps())
    next(abandoned)
    del abandoned
    # Closing this one unwinds its loop, and that closes the next.
    next(filters(lambda: filters(catches)))
    for generator in (catches(), delegates(catches()), delegates(delegates(catches()))):
        next(generator)
        generator.throw(KeyError)
        next(generator)
        with contextlib.suppress(ValueError):
            generator.throw(ValueError)
    closed = delegates(catches())
    next(closed)
    closed.close()
    with contextlib.suppress(KeyError):
        never_started().throw(KeyError)


@types.coroutine
def pause():
    yield


async def inner(count):
    for _ in range(count):
        await pause()
        leaf()


async def ticks():
    yield await inner(1)
    yield leaf()


async def outer():
    await inner(2)
    async for _ in ticks():
        await inner(1)
    try:
        await inner(50)
    except KeyError:
        await inner(1)


def coroutines():
    for cancelled_at in (7, None):
        coroutine = outer()
        with contextlib.suppress(StopIteration):
            for step in range(100):
                coroutine.throw(KeyError) if step == cancelled_at else coroutine.send(None)


class Thing:
    def __init__(self, value):
        self.value = leaf(value)

    @property
    def double(self):
        return 2 * self.value

    def __getitem__(self, index):
        return leaf(index)

    def __lt__(self, other):
        return self.value < other.value

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        return True


class Broken:
    def __init__(self):
        fails(0)


class Mortal:
    def __del__(self):
        leaf()


def closure(value):
    return lambda: leaf(value)


def through_c():
    # Often enough for the interpreter to specialise each call.
    for number in range(200):
        thing = Thing(number)
        with thing:
            Broken()
        closure(thing.double + thing[0])()
        Mortal()
    sorted([Thing(3), Thing(1), Thing(2)])
    sorted(range(5), key=fib)
    functools.reduce(lambda total, item: total + fib(item), map(leaf, range(5)))
    return [leaf(number) for number in range(3)], ",".join(str(number) for number in range(3))


def work():
    fib(10)
    is_even(9)
    exceptions()
    generators()
    coroutines()
    through_c()
