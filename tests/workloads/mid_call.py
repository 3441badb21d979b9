"""Waits for its go deep in a call, and is deep in another when it answers."""

from protocol import await_go, tell


def leaf():
    pass


def parked():
    tell()
    await_go()


def fresh():
    leaf()


def inner():
    tell()
    await_go()
    for _ in range(100):
        fresh()


def outer():
    inner()
    leaf()
    parked()


outer()
