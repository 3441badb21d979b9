"""Requests that take as long as ?ms= says, each endpoint in its own way. They answer with their
OpenTelemetry trace id. `wsgi` and `asgi` are Django's, and `app` is Starlette's.
"""

import asyncio
import contextvars
import os
import time

import jobs
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.handlers.base import BaseHandler
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route

if os.environ.get("IMPORT_PITVIPER"):
    import pitviper  # noqa: F401

tracer = TracerProvider().get_tracer(__name__)
# With this many, a context's trie has every kind of node.
CROWD = [contextvars.ContextVar(str(number)) for number in range(200)]
STANDING_BY = []


def nap(length_s):
    time.sleep(length_s)


def fail(length_s):
    time.sleep(length_s)
    raise OSError("as asked")


async def pause(length_s):
    await asyncio.sleep(length_s)


async def compute(length_s):
    jobs.spin(length_s)


async def stand_by(_):
    """Until a request to overtake has come and gone."""
    STANDING_BY.append(None)
    while STANDING_BY:
        await asyncio.sleep(0.005)


async def overtake(length_s):
    while not STANDING_BY:
        await asyncio.sleep(0.005)
    await compute(length_s)
    STANDING_BY.clear()


def crowd_context():
    for variable in CROWD:
        variable.set(None)


def trace_id():
    return f"{trace.get_current_span().get_span_context().trace_id:032x}"


def view_of(work, respond, read_query):
    def view(request):
        work(float(read_query(request)["ms"]) / 1000)
        return respond(trace_id())

    async def async_view(request):
        await work(float(read_query(request)["ms"]) / 1000)
        return respond(trace_id())

    return async_view if work in (pause, compute, stand_by, overtake) else view


def traced(get_response):
    def serve(request):
        crowd_context()
        with tracer.start_as_current_span("request"):
            return get_response(request)

    return serve


async def traced_async(request, call_next):
    crowd_context()
    with tracer.start_as_current_span("request"):
        return await call_next(request)


def changes(request):
    return HttpResponse("wrapped" if hasattr(BaseHandler.get_response, "__wrapped__") else "plain")


WAYS = (nap, fail, pause, compute, stand_by, overtake)
urlpatterns = [path(way.__name__, view_of(way, HttpResponse, lambda r: r.GET)) for way in WAYS]
urlpatterns += [path("changes", changes)]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=[__name__ + ".traced"])
wsgi, asgi = get_wsgi_application(), get_asgi_application()
app = Starlette(
    routes=[
        Route("/" + way.__name__, view_of(way, PlainTextResponse, lambda r: r.query_params))
        for way in WAYS
    ],
    middleware=[Middleware(BaseHTTPMiddleware, dispatch=traced_async)],
)
