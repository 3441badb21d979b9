"""Computes in a view for some seconds at each go: spinning_view.py FRAMEWORK real|other SECONDS"""

import asyncio
import importlib.machinery
import io
import json
import os
import sys
import time
import types

framework, naming, seconds = sys.argv[1], sys.argv[2], float(sys.argv[3])
urlpatterns = []


def renamed(code):
    constants = [renamed(c) if isinstance(c, types.CodeType) else c for c in code.co_consts]
    name = code.co_filename if naming == "real" else code.co_filename[:-3] + "_.py"
    return code.replace(co_filename=name, co_consts=tuple(constants))


get_code = importlib.machinery.SourceFileLoader.get_code
importlib.machinery.SourceFileLoader.get_code = lambda *given: renamed(get_code(*given))


def spin():
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for _ in range(2000):
            pass


def make_django():
    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path

    urlpatterns.append(path("spin", lambda request: HttpResponse(spin())))
    names = ["security.SecurityMiddleware", "common.CommonMiddleware", "csrf.CsrfViewMiddleware"]
    middleware = ["django.middleware." + name for name in names]
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=middleware)
    application = get_wsgi_application()
    request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/spin", "HTTP_HOST": "localhost"}
    return lambda: application({**request, "wsgi.input": io.BytesIO()}, lambda *_: None)


def make_fastapi():
    from fastapi import FastAPI

    application = FastAPI()

    @application.get("/spin")
    async def view():
        spin()

    async def ignore(*_):
        pass

    scope = {"type": "http", "method": "GET", "path": "/spin", "query_string": b"", "headers": []}
    return lambda: asyncio.run(application(dict(scope), ignore, ignore))


serve = make_django() if framework == "django" else make_fastapi()
print(json.dumps({"pid": os.getpid()}), flush=True)
while sys.stdin.readline():
    serve()
    print("{}", flush=True)
