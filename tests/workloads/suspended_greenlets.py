"""Greenlets at rest, with their own stacks as the truth: suspended_greenlets.py still|churning"""

import gc
import os
import sys

import gevent
import gevent.event
import greenlet

from protocol import await_go, tell

never = gevent.event.Event()


def waits():
    never.wait()


def waits_through_c():
    sorted([1], key=lambda _: waits())


def frozen():
    never.wait()


def churns():
    while True:
        gevent.joinall([gevent.spawn(lambda: [[] for _ in range(50)]) for _ in range(20)])


def stack_of(frame):
    return [*stack_of(frame.f_back), [frame.f_code.co_name, frame.f_lineno]] if frame else []


kept = [gevent.spawn(frozen)]
gevent.sleep(0)
gc.freeze()
for _ in range(50):
    # Each lies beside one that has ended, and one that has not started.
    kept += [gevent.spawn(waits), gevent.spawn(int), greenlet.greenlet(waits)]
kept += [gevent.spawn(waits_through_c) for _ in range(3)]
gevent.sleep(0)
suspended = [one for one in [*kept, gevent.get_hub()] if one]
tell(pid=os.getpid())
if sys.argv[1] == "churning":
    churns()
await_go()
tell(stacks=[stack_of(one.gr_frame) for one in suspended])
await_go()
