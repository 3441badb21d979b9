"""Uses a pitviper that is installed somewhere, as a user would, outside the checkout."""

import json
import re
import shlex

from .capture import run_pitviper
from .environment import DEBIAN, ROOT, require

JOB = """
import time

def step():
    return sum(range(20000))

def compute():
    for _ in range(700):
        step()

def rest():
    time.sleep(0.1)

compute()
rest()
"""


def run(*command, **options):
    return run_pitviper(program=command, **options)


def in_namespace(*setup, then=()):
    """What to put before a command, for it to run after these lines of shell."""
    script = " && ".join([*setup, 'exec "$@"'])
    return ["unshare", "--mount", "sh", "-c", script, "sh", *then]


HIDE_CHECKOUT = f"mount -n -t tmpfs none {shlex.quote(str(ROOT))}"


def do_the_main_job(program, folder, python=None):
    """It is read by the same program, with paths that are relative to the folder."""

    def pitviper(*arguments):
        return run(*program, *arguments, cwd=folder).stdout

    python = python or DEBIAN.path
    (folder / "job.py").write_text(JOB)
    # The C library would need a module of its own for this encoding.
    (folder / "rules").write_text("caf\u00e9 = step\n", encoding="utf-16")
    pitviper("record", "-o", "sampled.pvp", "--", python, "job.py")
    pitviper("trace", "-o", "traced.pvp", "--", python, "job.py")
    stacks = pitviper("export", "sampled.pvp", "-f", "collapsed")
    functions = json.loads(pitviper("report", "traced.pvp", "--json"))["functions"]

    assert re.search(r"job.py:compute:\d+;job.py:step:\d+ ", stacks)
    assert re.search(r"job.py:rest:\d+;<sleep> ", stacks)
    assert "job.py:step" in pitviper("report", "sampled.pvp")
    assert [f["calls"] for f in functions if f["name"] == "step"] == [700]
    assert "caf\u00e9" in pitviper("report", "sampled.pvp", "--rules", "rules")
    to_page = ["export", "sampled.pvp", "-f", "html"]
    assert pitviper(*to_page) == run_pitviper(*to_page, cwd=folder).stdout


def wheel_for(machine):
    version = run_pitviper("--version").stdout.split()[1]
    wheels = list((ROOT / "build").glob(f"pitviper-{version}-*_{machine}.whl"))
    require(wheels, f"the wheel for {machine}; run make wheel")
    return wheels[0]


def new_virtualenv(folder, python, *requirements, sees_system=False):
    """Returns its bin folder."""
    run(python, "-m", "venv", *["--system-site-packages"] * sees_system, folder)
    run(folder / "bin/python", "-m", "pip", "install", "--quiet", *requirements, timeout=900)
    return folder / "bin"
