"""Serves empty requests with no server, and answers each line with the CPU time of one.

After the line "unmarked" it does so with the framework's own functions, in place of the hook's.
"""

import asyncio
import io
import json
import sys
import time

REQUEST_COUNT = 400
urlpatterns = []


def make_django():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path

    urlpatterns.append(path("books/<int:pk>", lambda request, pk: HttpResponse()))
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="bench")
    application = get_wsgi_application()
    request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/books/7", "wsgi.url_scheme": "http"}
    request.update({"SERVER_NAME": "localhost", "SERVER_PORT": "80", "wsgi.input": io.BytesIO()})

    def serve():
        for _ in range(REQUEST_COUNT):
            application(dict(request), lambda *_: None).close()

    return serve


def make_fastapi():
    from fastapi import FastAPI

    application, loop = FastAPI(), asyncio.new_event_loop()
    scope = {"type": "http", "method": "GET", "path": "/books/7", "query_string": b""}

    @application.get("/books/{pk}")
    async def view(pk: int):
        pass

    async def ignore(*_):
        pass

    async def serve():
        for _ in range(REQUEST_COUNT):
            await loop.create_task(application({**scope, "headers": []}, ignore, ignore))

    return lambda: loop.run_until_complete(serve())


def choose_functions(are_marked):
    hook = sys.modules.get("_pitviper_hook")
    for (_, path), (owner, *functions) in hook.request_marks["replaced"].items() if hook else []:
        setattr(owner, path.rpartition(".")[2], functions[are_marked])


serve = make_django() if sys.argv[1] == "django" else make_fastapi()
print(REQUEST_COUNT, flush=True)
for line in sys.stdin:
    choose_functions(line.strip() != "unmarked")
    start_ns = time.thread_time_ns()
    serve()
    print(json.dumps((time.thread_time_ns() - start_ns) / REQUEST_COUNT / 1000), flush=True)
