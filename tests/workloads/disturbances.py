"""Programs that make it hard for the hook to come or go: disturbances.py SCENE [ARGUMENT]"""

import builtins
import gc
import os
import signal
import sys
import time

from protocol import await_go, tell


def interrupted():
    """A signal arrives just as the hook is being installed."""

    def on_alarm(*_):
        if sys.argv[2] == "SystemExit":
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
        raise getattr(builtins, sys.argv[2])

    def on_audit(event, _):
        if event in ("sys.monitoring.register_callback", "sys.setprofile") and not alarms:
            alarms.append(event)
            if sys.argv[3:] == ["at once"]:
                signal.raise_signal(signal.SIGALRM)
            signal.setitimer(signal.ITIMER_REAL, 0.0002)

    alarms = []
    signal.signal(signal.SIGALRM, on_alarm)
    sys.addaudithook(on_audit)
    try:
        tell()
        while True:
            time.sleep(0.005)
    except BaseException as error:
        tell(caught=type(error).__name__)


def answer():
    tell()
    await_go()
    tell(survived=True)


def refusing_audit_hook():
    def on_audit(event, _):
        if event in ("compile", "exec"):
            raise RuntimeError("not here")

    sys.addaudithook(on_audit)
    answer()


def exiting_audit_hook():
    sys.addaudithook(lambda event, _: event == sys.argv[2] and sys.exit("not here"))
    answer()


def audit_hook_that_exits_once():
    def on_audit(event, _):
        if event == sys.argv[2] and not seen:
            seen.append(event)
            sys.exit("not here")

    seen = []
    sys.addaudithook(on_audit)
    tell()
    await_go()
    tell(has_exited=bool(seen))


def own_sigurg():
    signal.signal(signal.SIGURG, lambda *_: None)
    answer()


def full_stack():
    tell()
    sys.setrecursionlimit(7)
    sys.stdin.readline()
    sys.setrecursionlimit(1000)
    tell(survived=True)


def later_gc_callback():
    phases = []
    gc.disable()
    tell()
    await_go()
    gc.callbacks.append(lambda phase, _: phases.append(phase))
    tell()
    # All in C, so that a collection is the first event after the tracer has gone.
    next(map(gc.collect, map(len, map(bytes.strip, map(os.read, [0], [3])))))
    tell(phases=phases)


globals()[sys.argv[1]]()
await_go()
