"""Runs tests/workloads/shop_project on real servers, and the manual's recipes on it."""

import re
import shlex
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from .capture import run_pitviper
from .environment import DEPS, ROOT, TIMEOUT_S, WORKLOADS, require
from .processes import Child, Recording

PROJECT = WORKLOADS / "shop_project"
PROJECT_ENV = {"PYTHONPATH": f"{PROJECT}:{WORKLOADS}"}
SCREEN_LINE_COUNT, SCREEN_WIDTH = 25, 100
LAST_ROW = "the rest: |outside any endpoint"


def program(name):
    path = DEPS / "frameworks" / "bin" / name
    require(path.exists(), f"{name}; scripts/test fetches it with micromamba")
    return path


@contextmanager
def server(name, *arguments, **options):
    """It gets a listening socket as {fd}, so a request simply waits until it has started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        command = [program(name), *(str(word).format(fd=fd) for word in arguments)]
        options = {"stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL, **options}
        with Child(command, env=PROJECT_ENV, pass_fds=[fd], cwd=PROJECT, **options) as child:
            child.port = listener.getsockname()[1]
            yield child


def fetch(child, *paths, at_once=1):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read(path):
        with opener.open(f"http://127.0.0.1:{child.port}{path}", timeout=TIMEOUT_S) as response:
            return response.read()

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(read, paths))


class Recipe:
    """The commands under one heading of docs/recipes.md, to be run in turn in a folder."""

    def __init__(self, heading, folder):
        page = (ROOT / "docs" / "recipes.md").read_text()
        section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        lines = re.findall(r"^    (?:sudo )?pitviper (.*)", section, re.M)
        self.commands = [shlex.split(line) for line in lines]
        self.folder = folder

    def take(self, pid=None):
        words = {"PID": pid, "python": program("python")}
        return [words.get(word, word) for word in self.commands.pop(0)]

    def run(self, status=0):
        return run_pitviper(*self.take(), status=status, cwd=self.folder, env=PROJECT_ENV).stdout

    def attach(self, pid):
        verb, option, name, *arguments = self.take(pid)
        assert (verb, option) == ("record", "-o")
        return Recording(self.folder / name, *arguments)


def first_screen(report):
    """Up to the end of the leading table, which is of endpoints if there are any."""
    lines = report.splitlines()[:SCREEN_LINE_COUNT]
    table_end = next(i for i, line in enumerate(lines) if re.search(LAST_ROW, line)) + 1
    assert max(map(len, lines[:table_end])) <= SCREEN_WIDTH, report
    return lines[:table_end]


def own_rows(report):
    """What each entry of "your code" mostly did, by its name, in the table's order."""
    lines = report.splitlines()
    start = next(i for i, line in enumerate(lines) if "  your code  " in line)
    end = next(i for i, line in enumerate(lines) if "the rest: " in line)
    assert start <= len(first_screen(report)) + 1, report
    assert max(map(len, lines[start:end])) <= SCREEN_WIDTH, report
    cells = [re.split(r"  +", line.strip()) for line in lines[start + 1 : end]]
    return {row[2].rpartition(":")[2]: row[3] for row in cells}


def line_of(file_name, text):
    lines = (PROJECT / file_name).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number
