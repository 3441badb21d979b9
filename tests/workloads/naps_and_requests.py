"""Steady work beside thousands of wake-ups a second, and a brief thread for each request."""

import threading
import time

from protocol import run_round, spin


def steady():
    spin(0.01)


def naps():
    for _ in range(200):
        time.sleep(0.00005)


def request():
    spin(0.003)
    time.sleep(0.002)


def work():
    for number in range(30):
        steady()
        naps()
        thread = threading.Thread(target=request, name=f"request-{number}")
        thread.start()
        thread.join()
    return {}


run_round(work)
