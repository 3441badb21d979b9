#!/usr/bin/env python3
"""Checks that no files in userspace/ call one another in a circle. Run `make objects` first.

It reads the objects' symbols, so a call in a header's inline function counts for the file that uses
it. Taking a function's address counts as a call, and so does using another file's variable, which
may be a table of functions.

It also checks that the recorder's folders reach the system only through the folders below them,
which tests/unit/host/ can take the place of.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "userspace"
UNDEFINED_KINDS = ("U", "v", "w")
SCRIPTED_FOLDERS = {
    "recorder",
    "triggers",
    "requests",
    "memory",
    "timeline",
    "sampling",
    "stacks",
    "processes",
}
# What those may call in a library: none tells anything of the host. Random numbers only pick tasks.
PURE_NAMES = re.compile(
    r"(__)?(mem|str|v?snprintf|ctype|u?divti|popcount|stack_chk|errno|XXH|expm1)\w*"
    r"|_GLOBAL_OFFSET_TABLE_|free|qsort|close|getpid|arc4random\w*"
)
OUTSIDE = "a library"

# For each file, the files that it calls, and by which names.
Calls = dict[str, dict[str, list[str]]]


def object_of(source: Path, program: str) -> Path:
    return ROOT / "build" / program / source.relative_to(ROOT).with_suffix(".o")


def read_symbols(path: Path) -> Iterator[tuple[str, bool]]:
    """Yields each global name, and whether the object defines it."""
    if not path.is_file():
        sys.exit(f"{path.relative_to(ROOT)} is not built. Run `make objects`.")
    # Unlike plain nm, this one is sure to read the hook's objects, which are compiled for LTO.
    command = ["gcc-nm", "--extern-only", "--portability", str(path)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{result.stderr.strip()}. Run `make clean objects`.")
    for line in result.stdout.splitlines():
        name, kind = line.split()[:2]
        yield name, kind not in UNDEFINED_KINDS


def find_calls(sources: list[Path], program: str) -> Calls:
    # A name can have two files, since those of cli/static/ stand in for others.
    definers: dict[str, list[str]] = defaultdict(list)
    uses: list[tuple[str, str]] = []
    calls: Calls = {}
    for source in sources:
        file = str(source.relative_to(SOURCES))
        calls[file] = defaultdict(list)
        for name, is_defined in read_symbols(object_of(source, program)):
            if is_defined:
                definers[name].append(file)
            else:
                uses.append((file, name))
    for caller, name in uses:
        for callee in definers[name] or [OUTSIDE]:
            calls[caller][callee].append(name)
    return {**calls, OUTSIDE: {}}


def shortest_circle(calls: Calls, start: str) -> list[str]:
    """The files on the way from this one back to itself, or none."""
    paths, seen = [[start]], {start}
    for path in paths:
        if start in calls[path[-1]]:
            return path
        for callee in sorted(calls[path[-1]].keys() - seen):
            seen.add(callee)
            paths.append([*path, callee])
    return []


def violations(calls: Calls) -> Iterator[str]:
    """Shows each file that is in a circle at least once, with the shortest circles first."""
    circles = (shortest_circle(calls, file) for file in calls)
    shown: set[str] = set()
    for circle in sorted(circles, key=len):
        if shown.issuperset(circle):
            continue
        shown.update(circle)
        yield "files call one another in a circle. Move what they share to a file below them:"
        for caller, callee in zip(circle, [*circle[1:], circle[0]], strict=True):
            yield f"  {caller} -> {callee}: {', '.join(calls[caller][callee])}"


def bypasses(calls: Calls) -> Iterator[str]:
    for file, callees in calls.items():
        names = [name for name in callees.get(OUTSIDE, []) if not PURE_NAMES.fullmatch(name)]
        if names and file.partition("/")[0] in SCRIPTED_FOLDERS:
            yield f"{file} calls {', '.join(names)}. Reach the system through kernel/ or target/."


def main() -> None:
    # Starting from the sources leaves out the objects of deleted ones.
    sources = sorted(SOURCES.rglob("*.c"))
    in_hook = [source for source in sources if source.is_relative_to(SOURCES / "hook")]
    others = [source for source in sources if source not in in_hook]
    calls = find_calls(others, "release") | find_calls(in_hook, "hook")
    sys.exit("\n".join([*violations(calls), *bypasses(calls)]) or None)


if __name__ == "__main__":
    main()
