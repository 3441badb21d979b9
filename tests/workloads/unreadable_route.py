"""Looks like Django at four requests. In two of them, a part of the endpoint can't be read."""

import contextlib
import ctypes
import gc
import types

from protocol import run_round, spin

UNMAPPED_ADDR = 0x1000
scope = {}
exec(
    compile("def get_response(request, view): view()", "django/core/handlers/base.py", "exec"),
    scope,
)


class Request:
    __slots__ = ("method", "resolver_match")


@contextlib.contextmanager
def unreadable(request, name):
    slots_after = Request.__slots__[Request.__slots__.index(name) :]
    slot = ctypes.c_size_t.from_address(id(request) + Request.__basicsize__ - 8 * len(slots_after))
    addr, slot.value = slot.value, UNMAPPED_ADDR
    yield
    slot.value = addr


def without_route():
    spin(0.2)


def with_route():
    spin(0.2)


def with_unreadable_route():
    spin(0.2)


def with_unreadable_method():
    spin(0.2)


def work():
    request = Request()
    request.method, request.resolver_match = "GET", None
    scope["get_response"](request, without_route)
    request.resolver_match = types.SimpleNamespace(route="books")
    scope["get_response"](request, with_route)
    with unreadable(request, "resolver_match"):
        scope["get_response"](request, with_unreadable_route)
    with unreadable(request, "method"):
        scope["get_response"](request, with_unreadable_method)
    return {}


gc.disable()
run_round(work)
