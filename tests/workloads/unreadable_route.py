"""Looks like Django at two requests. One has no route, and the other's can't be read."""

import ctypes
import gc

from protocol import run_round, spin

UNMAPPED_ADDR = 0x1000
scope = {}
exec(
    compile("def get_response(request, view): view()", "django/core/handlers/base.py", "exec"),
    scope,
)


class Request:
    __slots__ = ("method", "resolver_match")


def without_route():
    spin(0.2)


def with_unreadable_route():
    spin(0.2)


def work():
    request = Request()
    request.method, request.resolver_match = "GET", None
    scope["get_response"](request, without_route)
    slot = ctypes.c_size_t.from_address(id(request) + Request.__basicsize__ - 8)
    slot.value = UNMAPPED_ADDR
    scope["get_response"](request, with_unreadable_route)
    slot.value = id(None)
    return {}


gc.disable()
run_round(work)
