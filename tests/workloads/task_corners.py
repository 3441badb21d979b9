"""A loop that is stuck in an odd place: task_corners.py SCENE"""

import asyncio
import collections.abc
import os
import sys

from protocol import await_go, tell


def stuck(**facts):
    tell(**facts)
    await_go()
    os._exit(0)


async def cleans_up():
    try:
        await asyncio.sleep(1000)
    finally:
        stuck()


async def awaits(awaitable):
    await awaitable


async def cancelling():
    task = asyncio.create_task(awaits(awaits(cleans_up())), name="subject")
    await asyncio.sleep(0)
    task.cancel()
    await task


class Wrapper(collections.abc.Coroutine):
    def send(self, value):
        stuck()

    def throw(self, *exception):
        raise NotImplementedError

    def __await__(self):
        return self


async def wrapped():
    await asyncio.create_task(Wrapper(), name="subject")


async def rows():
    for row in (number for number in range(9)):
        yield row


async def stepping():
    generator = rows()
    await generator.__anext__()
    task = asyncio.ensure_future(generator.__anext__())
    task.set_name("subject")
    stuck()


async def forking():
    task = asyncio.create_task(asyncio.sleep(1000), name="subject")
    await asyncio.sleep(0)
    if not os.fork():
        stuck()
    await task


asyncio.run(globals()[sys.argv[1]]())
