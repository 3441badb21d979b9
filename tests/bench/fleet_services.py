"""A host's services: fleet_services.py COUNT

Each is an event loop that does a little work each second. One in fifty stalls now and then.
"""

import os
import subprocess
import sys

SERVICE = """
import asyncio, random, sys, time
def handle(depth):
    return handle(depth - 1) if depth else sum(n * n for n in range(2000))
async def serve(stalls):
    print(flush=True)
    while True:
        await asyncio.sleep(random.uniform(0.5, 1.5))
        handle(random.randrange(20))
        if stalls and random.random() < 0.02:
            time.sleep(random.uniform(0.3, 2))
asyncio.run(serve(int(sys.argv[1]) % 50 == 0))
"""

for number in range(int(sys.argv[1])):
    subprocess.Popen(
        [sys.executable, "-I", "-c", SERVICE, str(number)],
        env={"OTEL_SERVICE_NAME": f"service{number}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ).stdout.readline()
print("{}", flush=True)
os.execvp("cat", ["cat"])
