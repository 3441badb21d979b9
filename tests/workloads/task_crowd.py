"""Many tasks: task_crowd.py SCENE COUNT, with one of these scenes:

parked, chain  all wait, side by side or each for the next
churn          job_N and no other awaits part_N, in a task whose name says N too
restless       step_N awaits do_N, and two take turns to wait for each other
polled         two are in a true cycle, and the others keep looking at one of them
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
STEP_SOURCE = """
async def do_{n}():
    await asyncio.sleep(0.001)
async def step_{n}():
    await asyncio.create_task(do_{n}(), name="do")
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


async def stepper():
    for number in range(3):
        exec(STEP_SOURCE.format(n=number), globals())
    for number in itertools.cycle(range(3)):
        await globals()[f"step_{number}"]()


async def takes_turns(turn, tasks):
    others = set(tasks) - {asyncio.current_task()}
    while True:
        async with turn:
            await asyncio.wait(others, timeout=0.001)


async def awaits(tasks, index):
    await tasks[index]


async def polls(task):
    while True:
        await asyncio.wait([task], timeout=0.001)


def start_restless():
    """The parked ones make the others be read far apart."""
    turn, takers = asyncio.Lock(), []
    takers.append(asyncio.create_task(takes_turns(turn, takers)))
    tasks = [asyncio.create_task(stepper()) for _ in range(3)]
    tasks += [asyncio.create_task(parked()) for _ in range(COUNT)]
    takers.append(asyncio.create_task(takes_turns(turn, takers)))
    return [asyncio.wait(tasks + takers)]


def start_polled():
    locked = []
    locked += [asyncio.create_task(awaits(locked, 1 - i), name=f"locked {i}") for i in range(2)]
    return [polls(locked[0]) for _ in range(COUNT)]


async def main():
    if SCENE == "chain":
        await chain(COUNT)
    if SCENE in ("restless", "polled"):
        tasks = start_restless() if SCENE == "restless" else start_polled()
    else:
        tasks = [parked() if SCENE == "parked" else churn(number) for number in range(COUNT)]
    tasks = [asyncio.create_task(coroutine) for coroutine in tasks]
    odd = asyncio.create_task(parked(), name="</script>\x1b[2J\n\udcff")
    everything = asyncio.gather(odd, *tasks)
    asyncio.get_running_loop().call_soon(tell)
    await everything


asyncio.run(main())
