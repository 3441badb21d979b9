"""Chooses what is traced through the pitviper module: controlled.py SCENE [ARGUMENT]"""

import asyncio
import json
import os
import select
import sys
import threading
import time

import pitviper

from protocol import spin


def wanted():
    pass


def unwanted():
    pass


def repeat(function, count):
    for _ in range(count):
        function()


def start_and_stop():
    states = [pitviper.is_running()]
    for _ in range(2):
        # More than it takes for the hook to disarm itself.
        repeat(unwanted, 30_000)
        time.sleep(0.1)
        spin(0.05)
        pitviper.start()
        states.append(pitviper.is_running())
        repeat(wanted, 50)
        time.sleep(0.05)
        pitviper.stop()
        states.append(pitviper.is_running())
    return states


def other_thread():
    go, done = threading.Semaphore(0), threading.Semaphore(0)

    def serve():
        for function in (unwanted, wanted, unwanted):
            go.acquire()
            repeat(function, 100)
            done.release()

    thread = threading.Thread(target=serve, name="other")
    thread.start()
    for switch in (pitviper.stop, pitviper.start, pitviper.stop):
        switch()
        go.release()
        done.acquire()
        time.sleep(0.05)
    thread.join()


def regions():
    states = []
    for _ in range(3):
        repeat(unwanted, 10)
        with pitviper.region("outer; one"):
            repeat(wanted, 10)
            with pitviper.region("inner"):
                # time.sleep() has a deadline, so it sleeps less if it first waits for a CPU.
                select.select([], [], [], 0.02)
                wanted()
            states.append(pitviper.is_running())
        states.append(pitviper.is_running())
    return states


async def request(name, count):
    with pitviper.region(name):
        for _ in range(count):
            await asyncio.sleep(0)
            wanted()
    unwanted()


def regions_in_tasks():
    async def main():
        await asyncio.gather(request("a", 3), request("b", 5))

    asyncio.run(main())


def only_in_child():
    repeat(wanted, 5)


def clear_and_save():
    repeat(unwanted, 100)
    sleeper = threading.Thread(target=time.sleep, args=(60,), name="sleeper", daemon=True)
    sleeper.start()
    time.sleep(0.3)
    start = time.time()
    pitviper.clear()
    cleared = time.time()
    repeat(wanted, 100)
    if not os.fork():
        only_in_child()
        os._exit(0)
    os.wait()
    saved = pitviper.save(sys.argv[2])
    repeat(wanted, 1000)
    end = time.time()
    return {"saved": saved, "cleared_at": start, "elapsed": end - start, "at_least": end - cleared}


def save_nowhere():
    try:
        pitviper.save("/nowhere/trace.pvp")
    except OSError as error:
        return str(error)


print(json.dumps(globals()[sys.argv[1]]()))
