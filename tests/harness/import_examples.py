"""One program as each profiler spells it: 50 parts of work, 20 of GC and 30 in the selector."""

import json

from .capture import run_sanitized

SAMPLER = """\
tid:7;<native>;app.py:<module>:9;app.py:Shop.churn:5 40
tid:7;<native>;app.py:<module>:9;app.py:Shop.churn:5;<GC> 15
tid:7;<native>;app.py:<module>:9;app.py:Shop.churn:5;<GC>;app.py:Cart.__del__:2 5
tid:7;<native>;app.py:<module>:9;selectors.py:EpollSelector.select:452;<native> 30
tid:8;<frozen runpy>:_run_code:87;größe.py:Shop.churn:-1 10
"""
PY_SPY = """\
process 6:"sh -c a; b";process 7:"python app.py";thread (7): MainThread;churn (app.py:5) 60
process 7:"python app.py";thread (7): MainThread;run (asyncio/runners.py);select (selectors.py:4) 30
process 7:"python app.py";thread (0x7F3A5C7FE640);churn (Program (x86)/größe.py:7) 10
"""
AUSTIN = """\
# austin: 3.7.0
# interval: 1000
# mode: wall

P7;T0:7;/srv/app.py:<module>:9;/srv/app.py:Shop.churn:5 20000
P7;T0:7;/srv/app.py:<module>:9;/srv/app.py:Shop.churn:5;:GC: 20000
P7;T0:8;:INVALID: 10000
P7;T0:7;/srv/app.py:<module>:9;/usr/lib/python3.11/selectors.py:EpollSelector.select:468 30000
P7;T0:7;/srv/app.py:<module>:9;/srv/app.py:Shop.churn:5 20000

# duration: 90000
"""
AUSTIN_CPU = AUSTIN.replace("mode: wall", "mode: cpu")
EXAMPLES = {"sampler": SAMPLER, "py-spy": PY_SPY, "austin": AUSTIN, "austin-cpu": AUSTIN_CPU}


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def save(folder, content, name="stacks.txt"):
    (folder / name).write_bytes(as_bytes(content))
    return folder / name


def pipe(content, command, *arguments, status=0):
    """Returns what it printed: its error, if it was to fail."""
    result = run_sanitized(
        command, "-", *arguments, input=as_bytes(content), text=False, status=status
    )
    return (result.stderr if status else result.stdout).decode()


def report(content, *arguments):
    return json.loads(pipe(content, "report", "--json", *arguments))


def states(content, *arguments):
    return {name: time for name, time in report(content, *arguments)["states"].items() if time}
