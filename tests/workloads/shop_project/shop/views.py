import functools
import threading
import time

from django.http import HttpResponse
from django.views import View

from shop import backend

cache_lock = threading.Lock()


def timing_middleware(get_response):
    def handle(request):
        return get_response(request)

    return handle


def audited(view):
    @functools.wraps(view)
    def wrapper(request):
        return view(request)

    return wrapper


def refresh(request):
    with cache_lock:
        time.sleep(0.2)
    return HttpResponse()


@audited
def checkout(request):
    backend.query(0.1)
    return HttpResponse()


class Listing(View):
    def get(self, request):
        backend.compute(0.02)
        return HttpResponse()


def health(request):
    return HttpResponse()
