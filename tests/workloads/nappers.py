"""1,000 threads that each nap ten times a second."""

import threading
import time

from protocol import run_round


def nap():
    while True:
        time.sleep(0.1)


for _ in range(1000):
    threading.Thread(target=nap, daemon=True).start()
run_round(lambda: time.sleep(1.5) or {})
