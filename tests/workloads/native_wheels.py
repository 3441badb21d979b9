"""Computes in numpy (C), lxml (Cython) and orjson (Rust). Each calls back into Python."""

import time

import numpy
import orjson
from lxml import etree

from protocol import run_round


def called_back(*_):
    return sum(range(3000))


def in_numpy():
    numpy.frompyfunc(called_back, 1, 1)(numpy.sort(numpy.random.rand(100)))


def in_lxml():
    etree.XPath("//a[back()]", extensions={(None, "back"): called_back})(etree.XML("<a><a/></a>"))


def in_orjson():
    orjson.dumps([{"key": object()}] * 20, default=called_back)


def work():
    for job in (in_numpy, in_lxml, in_orjson):
        start = time.thread_time()
        while time.thread_time() - start < 0.5:
            job()
    return {}


run_round(work)
