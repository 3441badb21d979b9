import socket
import sys

import jobs
from aiohttp import web


async def shared(request):
    return web.Response(text=await jobs.async_work(request.query["job"]))


async def in_children(request):
    return web.Response(text=await jobs.work_in_children(request.query["job"]))


@web.middleware
async def before(request, handler):
    jobs.work(request.query["job"])
    return await handler(request)


app, api = web.Application(middlewares=[before]), web.Application()
app.add_routes([web.get("/", shared), web.route("*", "/books/{pk:[0-9]+}", shared)])
app.add_routes([web.get("/children", in_children)])
api.add_routes([web.get("/orders/{order}", shared)])
app.add_subapp("/api", api)
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
