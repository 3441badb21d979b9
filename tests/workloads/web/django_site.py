import os
import socket
import time

import jobs
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.management import execute_from_command_line
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse, StreamingHttpResponse
from django.urls import include, path, re_path
from django.views import View

HOARD = []


def timer(get_response):
    """It is only sync, so under ASGI it splits a request over threads and tasks."""

    def time_request(request):
        start = time.perf_counter()
        response = get_response(request)
        if "after" in request.GET:
            jobs.work(request.GET["job"])
        jobs.durations_by_job[request.GET.get("job")].append(time.perf_counter() - start)
        return response

    return time_request


def shared(request, **_):
    return HttpResponse("later" if "after" in request.GET else jobs.work(request.GET["job"]))


async def async_view(request):
    return HttpResponse(await jobs.async_work(request.GET["job"]))


def stream(request):
    return StreamingHttpResponse(jobs.work(job) for job in [request.GET["job"]])


class Visit:
    def __init__(self, size):
        self.page = b"x" * size


def hoard(request):
    HOARD.append(Visit(int(request.GET["size"])))
    return HttpResponse()


def in_pool(request):
    import gevent

    return HttpResponse(gevent.get_hub().threadpool.apply(int))


def relay(request, port):
    with socket.create_connection(("127.0.0.1", port)) as upstream:
        return HttpResponse(upstream.recv(1))


class Books(View):
    def get(self, request, pk):
        return shared(request)

    def post(self, request, pk):
        return shared(request)


class AsyncBooks(View):
    async def get(self, request):
        return await async_view(request)


urlpatterns = [
    path("", shared),
    path("books/<int:pk>", Books.as_view()),
    path("api/", include([path("v<int:v>/", include([path("orders/<slug:order>/", shared)]))])),
    re_path(r"^years/(?P<year>[0-9]{4})/$", shared),
    path("größe/€", shared),
    path("late", shared),
    path("stream", stream),
    path("async", async_view),
    path("async-books", AsyncBooks.as_view()),
    path("hoard", hoard),
    path("in-pool", in_pool),
    path("relay/<int:port>", relay),
    path("durations", lambda request: JsonResponse(jobs.durations_by_job)),
]
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    MIDDLEWARE=[] if os.environ.get("NO_MIDDLEWARE") else [__name__ + ".timer"],
)
wsgi, asgi = get_wsgi_application(), get_asgi_application()
if __name__ == "__main__":
    execute_from_command_line()
