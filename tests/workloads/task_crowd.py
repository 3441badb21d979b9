"""Many tasks: task_crowd.py parked COUNT, chain COUNT, or churn COUNT, where they never rest.

In a churn, job_N and no other awaits part_N, in a task whose name says N too.
"""

import asyncio
import itertools
import sys

from protocol import tell

SCENE, COUNT = sys.argv[1], int(sys.argv[2])
serials = itertools.count()
SOURCE = """
async def part_{n}():
    await asyncio.sleep({n} / 1000)
async def job_{n}(serial):
    part = asyncio.create_task(part_{n}(), name=f"part {n} {{serial}}")
    await (asyncio.gather(part) if serial % 2 else part)
"""


async def parked():
    await asyncio.sleep(1000)


async def chain(left):
    if not left:
        asyncio.get_running_loop().call_soon(tell)
    await (asyncio.create_task(chain(left - 1)) if left else parked())


async def churn(number):
    exec(SOURCE.format(n=number), globals())
    while True:
        serial = next(serials)
        job = globals()[f"job_{number}"](serial)
        await asyncio.create_task(job, name=f"job {number} {serial}")


async def main():
    if SCENE == "chain":
        await chain(COUNT)
    tasks = [parked() if SCENE == "parked" else churn(number) for number in range(COUNT)]
    tasks = [asyncio.create_task(coroutine) for coroutine in tasks]
    odd = asyncio.create_task(parked(), name="</script>\x1b[2J\n\udcff")
    everything = asyncio.gather(odd, *tasks)
    asyncio.get_running_loop().call_soon(tell)
    await everything


asyncio.run(main())
