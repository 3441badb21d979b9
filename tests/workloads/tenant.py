"""A thread for each request. Its function is named by $TENANT, and not on the command line."""

import os
import threading

from protocol import run_round, spin

scope = {"spin": spin}
exec(f"def {os.environ['TENANT']}(): spin({os.environ['CPU_SECONDS']})", scope)


def work():
    for _ in range(300):
        thread = threading.Thread(target=scope[os.environ["TENANT"]])
        thread.start()
        thread.join()
    return {}


run_round(work)
