"""Work that tells by its own frame which route it is for, whatever code the routes share.

A client adds ?job=N to each path, and the work for it runs in the function job_N.
"""

import asyncio
import time
from collections import defaultdict

JOB_COUNT = 16
STEP_S = 0.003
durations_by_job = defaultdict(list)


def spin(length_s):
    end = time.thread_time() + length_s
    while time.thread_time() < end:
        sum(range(200))


SOURCE = """
def job_{job}():
    spin(STEP_S * {size})
    time.sleep(STEP_S * {size})

async def async_job_{job}():
    spin(STEP_S * {size})
    await asyncio.sleep(STEP_S * 10)
    spin(STEP_S)
"""
scope = {"spin": spin, "time": time, "asyncio": asyncio, "STEP_S": STEP_S}
for number in range(JOB_COUNT):
    exec(compile(SOURCE.format(job=number, size=1 + number % 3), __file__, "exec"), scope)


def work(job):
    scope[f"job_{job}"]()
    return "done"


async def async_work(job):
    await scope[f"async_job_{job}"]()
    return "done"


async def work_in_children(job):
    await asyncio.gather(async_work(job), async_work(job))
    for child in asyncio.as_completed([async_work(job)]):
        await child
    await asyncio.get_running_loop().run_in_executor(None, work, job)
    return "done"
