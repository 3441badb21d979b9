"""uWSGI gives each mount of this an interpreter of its own."""

import os
import threading

from shop import backend


def first():
    backend.compute(0.05)


def second():
    backend.compute(0.05)


def held(environ):
    os.write(1, b"%d\n" % threading.get_native_id())
    environ["wsgi.input"].read(1)


def application(environ, start_response):
    if environ["PATH_INFO"] == "/hold":
        held(environ)
    else:
        (first if environ["SCRIPT_NAME"] == "/first" else second)()
    start_response("200 OK", [])
    return [str(threading.get_native_id()).encode()]
