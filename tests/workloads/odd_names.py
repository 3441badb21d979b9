"""Runs functions, in a thread, whose names take every form of Python string."""

import time

from protocol import run_round, run_threads, spin

NAMES = [
    ("größe", "/srv/päckchen/münze.py"),
    ("計算", "/srv/日本語.py"),
    ("snake_🐍", "/srv/🐍.py"),
    ("semi;colon\nline\r\x1b[31m\u202e", "/srv/a;b\n.py"),
    ("raw_byte", "/srv/caf\udce9.py"),
    ("long_" + "x" * 5000, "/srv/long.py"),
]
THREAD_NAME = "wörker \x1b]0;title\x07🐍"


def template():
    spin(0.05)
    time.sleep(0.05)


def renamed(name, file):
    changes = {"co_name": name, "co_filename": file}
    if hasattr(template.__code__, "co_qualname"):
        changes["co_qualname"] = name
    return type(template)(template.__code__.replace(**changes), globals())


def hidden():
    __tracebackhide__ = True
    spin(0.05)


def nearly_hidden():
    __tracebackhide_x = True
    spin(0.05)


class Outer:
    class Inner:
        def method(self):
            def local():
                spin(0.05)

            local()


def run_all():
    for name, file in NAMES:
        renamed(name, file)()
    hidden()
    nearly_hidden()
    Outer.Inner().method()


run_round(lambda: run_threads(**{THREAD_NAME: run_all}))
