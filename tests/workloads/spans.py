"""Hangs until its next line of input: spans.py thread|task|none OTHER_VARIABLE_COUNT"""

import asyncio
import contextvars
import json
import os
import sys

from opentelemetry.sdk.trace import TracerProvider

from protocol import run_round

tracer = TracerProvider().get_tracer("spans")


def hang(span):
    print(json.dumps({"trace_id": f"{span.get_span_context().trace_id:032x}"}), flush=True)
    os.read(0, 1)


async def bystander(is_done):
    with tracer.start_as_current_span("bystander"):
        await is_done.wait()


async def task():
    is_done = asyncio.Event()
    other = asyncio.ensure_future(bystander(is_done))
    await asyncio.sleep(0.01)
    thread()
    is_done.set()
    await other


def thread():
    with tracer.start_as_current_span("request"), tracer.start_as_current_span("query") as span:
        hang(span)


def none():
    with tracer.start_as_current_span("earlier") as span:
        pass
    hang(span)


def one_round():
    for number in range(int(sys.argv[2])):
        contextvars.ContextVar(f"other {number}").set(number)
    case = globals()[sys.argv[1]]
    asyncio.run(case()) if case is task else case()
    return {}


run_round(one_round)
