"""A Django site with three faults, on PostgreSQL and two upstreams. $PORTS has their ports."""

import json
import os
import socket
import threading

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.http import HttpResponse
from django.urls import path

PORTS = json.loads(os.environ["PORTS"])
prices_lock = threading.Lock()


def ask(service):
    with socket.create_connection(("127.0.0.1", PORTS[service]), timeout=60) as upstream:
        upstream.sendall(b"?")
        return upstream.recv(1)


def query(seconds):
    with connection.cursor() as cursor:
        cursor.execute("select pg_sleep(%s)", [seconds])


def checkout(request):
    return HttpResponse([ask(service) for service in ("stock", "payments")])


def book(request, pk):
    with prices_lock:
        return HttpResponse(pk)


def report(request):
    query(0.75)
    return HttpResponse()


def reprice(request):
    with prices_lock:
        query(0.1)
    return HttpResponse()


urlpatterns = [path("checkout", checkout), path("books/<int:pk>", book), path("reprice", reprice)]
urlpatterns += [path("report", report)]
database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "store"}
database |= {"HOST": "127.0.0.1", "PORT": PORTS["database"], "CONN_MAX_AGE": None}
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], DATABASES={"default": database})
wsgi = get_wsgi_application()
