"""Each line, `blip 0.3` or `outage`, stalls an event loop, and gets its true time back."""

import asyncio
import os
import sys
import time

from protocol import tell


def blip(seconds):
    time.sleep(seconds)


def outage():
    """It goes on until the next line."""
    sys.stdin.readline()


def obey():
    name, *arguments = sys.stdin.readline().split() or os._exit(0)
    start_ns = time.time_ns()
    globals()[name](*map(float, arguments))
    tell_later({"start": start_ns, "duration": time.time_ns() - start_ns})


def tell_later(truth):
    """Once the loop has been back in its selector, which ends the stall."""
    loop.call_later(0.01, lambda: tell(**truth))


loop = asyncio.new_event_loop()
loop.add_reader(sys.stdin, obey)
tell_later({})
loop.run_forever()
