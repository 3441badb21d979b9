"""A threaded service under its own load, which checks every answer. Each go reports on it.

With the pitviper module, its main thread waits for good, as many do, so a tracer has to wake it.
"""

import asyncio
import gc
import json
import os
import socket
import sys
import threading

from protocol import await_go, tell

facts = {"answers": 0, "wrong": 0}


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


async def handle(reader, writer):
    number = json.loads(await reader.readline())
    writer.write(json.dumps([fib(number), sum(n for n in range(number))]).encode())
    writer.close()


def ask(number, port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"%d\n" % number)
        answer = json.loads(connection.makefile().read())
    facts["answers"] += 1
    facts["wrong"] += answer != [55, 45]


def load(port):
    pace = threading.Event()
    while not pace.wait(0.002):
        client = threading.Thread(target=ask, args=(10, port))
        client.start()
        client.join()


def traces_of_a_tracer():
    monitoring = getattr(sys, "monitoring", None)
    tools = [monitoring.get_tool(tool) for tool in range(6)] if monitoring else []
    return [repr(left) for left in (*gc.callbacks, *tools) if left]


def report():
    while True:
        await_go()
        with open("/proc/self/maps") as maps:
            mappings = sum("pitviper" in line for line in maps)
        tell(
            **facts,
            left=traces_of_a_tracer(),
            mappings=mappings,
            descriptors=len(os.listdir("/proc/self/fd")),
        )


loop = asyncio.new_event_loop()
server = loop.run_until_complete(asyncio.start_server(handle, "127.0.0.1", 0))
threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
threading.Thread(target=load, args=(server.sockets[0].getsockname()[1],), daemon=True).start()
tell()
if "pitviper" in sys.modules:
    threading.Thread(target=report, daemon=True).start()
    threading.Event().wait()
report()
