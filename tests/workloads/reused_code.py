"""Makes, runs and frees 100 functions in turn, so that their addresses are reused.

Each is called by its own caller_N, which stays alive: that is how a test knows who really ran.
What differs between them is the first argument: their "name", their "file" or their "line".
"""

import sys
import time

from protocol import run_round, spin

COUNT = 100
callers = {}
for number in range(COUNT):
    exec(f"def caller_{number:03}(function): function()", callers)


def make(number):
    name = f"made_{number:03}" if sys.argv[1] == "name" else "made"
    file = f"file_{number:03}.py" if sys.argv[1] == "file" else "<made>"
    gap = "\n" * (number % 10 + 3 if sys.argv[1] == "line" else 3)
    scope = {"spin": spin, "time": time}
    exec(compile(f"def {name}():{gap} spin(0.004); time.sleep(0.001)", file, "exec"), scope)
    return scope.pop(name)


def work():
    addresses = set()
    for number in range(COUNT):
        function = make(number)
        addresses.add(id(function.__code__))
        callers[f"caller_{number:03}"](function)
        del function
    return {"distinct_addresses": len(addresses)}


run_round(work)
