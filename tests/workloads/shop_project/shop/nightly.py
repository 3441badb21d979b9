"""A job that runs to its end: nightly.py CPU_SECONDS SLEEP_SECONDS"""

import sys
import time

from shop import backend


def add_up(cpu_seconds):
    backend.compute(cpu_seconds)


def upload(seconds):
    time.sleep(seconds)


def main():
    add_up(float(sys.argv[1]))
    upload(float(sys.argv[2]))


main()
