"""Tests that call applications, and need them to be freed."""

import asyncio
import gc
import weakref

import flask
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


def call_flask():
    app = flask.Flask(__name__)
    app.add_url_rule("/", "root", lambda: "")
    assert app.test_client().get("/").status_code == 200
    return weakref.ref(app)


def test_flask():
    app = call_flask()
    gc.collect()
    assert app() is None


def test_starlette():
    app = Starlette(routes=[Route("/", Response())])

    async def send(message):
        pass

    for _ in range(3):
        asyncio.run(app({"type": "http", "method": "GET", "path": "/", "headers": []}, None, send))
