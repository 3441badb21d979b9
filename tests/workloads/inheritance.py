"""Writes to a file, as JSON, who it is and all that it has inherited."""

import json
import os
import resource
import signal
import sys

LIMITS = [name for name in dir(resource) if name.startswith("RLIMIT_")]

with open("/proc/self/environ", "rb") as file:
    variables = os.fsdecode(file.read()).split("\0")[:-1]
descriptors = sorted(map(int, os.listdir("/proc/self/fd")))
facts = {
    "ids": [*os.getresuid(), *os.getresgid(), *os.getgroups()],
    "prefix": sys.prefix,
    "environment": dict(variable.split("=", 1) for variable in variables),
    "descriptors": {
        fd: os.readlink(f"/proc/self/fd/{fd}")
        for fd in descriptors
        if fd > 2 and os.path.lexists(f"/proc/self/fd/{fd}")
    },
    "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
    "ignored": sorted(n for n in signal.valid_signals() if signal.getsignal(n) == signal.SIG_IGN),
    "limits": {name: resource.getrlimit(getattr(resource, name)) for name in LIMITS},
    "umask": os.umask(0o22),
}
with open(sys.argv[1], "w") as file:
    json.dump(facts, file)
