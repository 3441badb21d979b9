"""A Django site with two faults, on PostgreSQL and two upstreams. $PORTS has their ports."""

import json
import os
import socket
import threading

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.urls import path

PORTS = json.loads(os.environ["PORTS"])
prices_lock = threading.Lock()


def ask(service: str) -> bytes:
    with socket.create_connection(("127.0.0.1", PORTS[service]), timeout=60) as upstream:
        return upstream.recv(1)


def query(seconds: float) -> None:
    with connection.cursor() as cursor:
        cursor.execute("select pg_sleep(%s)", [seconds])


def checkout(request: HttpRequest) -> HttpResponse:
    return HttpResponse([ask(service) for service in ("stock", "payments")])


def book(request: HttpRequest, pk: int) -> HttpResponse:
    with prices_lock:
        return HttpResponse(pk)


def reprice(request: HttpRequest) -> HttpResponse:
    with prices_lock:
        query(float(request.GET["seconds"]))
    return HttpResponse()


urlpatterns = [path("checkout", checkout), path("books/<int:pk>", book), path("reprice", reprice)]
database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "store"}
database |= {"HOST": "127.0.0.1", "PORT": PORTS["database"]}
settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="demo", DATABASES={"default": database}
)
wsgi = get_wsgi_application()
