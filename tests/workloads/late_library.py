"""late_library.py FOLDER: loads native_chain.c only on go, and computes in a callback from it."""

import importlib
import sys

from protocol import run_round, spin


def callback():
    return spin(0.5)


def work():
    spin(0.2)
    sys.path.insert(0, sys.argv[1])
    importlib.import_module("native_chain").outer(0, callback)
    return {}


run_round(work)
