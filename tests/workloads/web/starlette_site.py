import os

import anyio
import jobs
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route


async def pass_on(request, call_next):
    return await call_next(request)


async def shared(request):
    return PlainTextResponse(await jobs.async_work(request.query_params["job"]))


def in_thread(request):
    return PlainTextResponse(jobs.work(request.query_params["job"]))


async def in_children(request):
    job = request.query_params["job"]
    async with anyio.create_task_group() as group:
        group.start_soon(jobs.async_work, job)
    return PlainTextResponse(await jobs.work_in_children(job))


async def bare_app(scope, receive, send):
    text = await jobs.async_work(scope["query_string"].decode().split("=")[1])
    await PlainTextResponse(text)(scope, receive, send)


def middleware(count):
    count = 0 if os.environ.get("NO_MIDDLEWARE") else count
    return [Middleware(BaseHTTPMiddleware, dispatch=pass_on) for _ in range(count)]


books = [Route("/books/{pk}", shared, methods=["GET", "POST"]), Route("/thread", in_thread)]
app = Starlette(
    routes=[
        Route("/", shared),
        *books,
        Route("/children", in_children),
        Mount("/shops/{shop}", Starlette(routes=books, middleware=middleware(1))),
        Mount("/files", bare_app),
    ],
    middleware=middleware(2),
)
