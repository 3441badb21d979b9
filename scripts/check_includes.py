#!/usr/bin/env python3
"""Checks that includes point one way, in the order that docs/architecture.md gives."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'\s*#\s*include\s*[<"](.+?)[>"]')

# Each entry is the start of a path. A folder may also include its own headers.
PORTABLE = ("bpf/portable.h", "bpf/time_kind.h")
COMMON = (*PORTABLE, "util/", "profile/")
OUTPUT = (*COMMON, "analysis/", "formats/")
SYSTEM = (*COMMON, "bpf/", "symbols/", "target/")
PROCESSES = (*SYSTEM, "kernel/", "cpython/", "processes/")
STACKS = (*PROCESSES, "stacks/")
REQUESTS = (*STACKS, "sampling/", "timeline/", "requests/")
TRIGGERS = (*REQUESTS, "heap/", "memory/", "triggers/")
RECORDING = (*TRIGGERS, "injection/", "dump/", "tracing/", "recorder/")
ALLOWED = {
    "bpf": (),
    "util": PORTABLE,
    "profile": COMMON,
    "analysis": COMMON,
    "formats": (*OUTPUT, "bpf/walk/records.h"),
    "symbols": (*COMMON, "bpf/"),
    "target": (*COMMON, "bpf/"),
    "kernel": SYSTEM,
    "cpython": SYSTEM,
    "hook": ("bpf/", "util/", "cpython/layout.h"),
    "processes": PROCESSES,
    "stacks": PROCESSES,
    "dump": STACKS,
    "heap": PROCESSES,
    "sampling": STACKS,
    "timeline": (*STACKS, "sampling/"),
    "injection": STACKS,
    "requests": REQUESTS,
    "memory": STACKS,
    "triggers": TRIGGERS,
    "tracing": (*STACKS, "injection/", "hook/blocks.h", "hook/task_area.h"),
    "recorder": RECORDING,
    "agent": RECORDING + OUTPUT,
    "top": RECORDING + OUTPUT,
    "cli": (*RECORDING, *OUTPUT, "agent/", "top/"),
}
LIBRARY_USERS = {
    r"bpf/.*|.*\.skel\.h": ("kernel/", "bpf/"),
    r"elfutils/.*|dwarf\.h": ("symbols/",),
    r"(.*/)?n?curses\.h": ("top/terminal.c",),
}


def short_name(path: Path) -> str:
    return str(path.resolve().relative_to(ROOT)).removeprefix("userspace/")


def find_header(source: Path, spelling: str) -> str | None:
    """None for a library's header, or a generated one."""
    paths = (folder / spelling for folder in (source.parent, ROOT / "userspace", ROOT / "bpf"))
    return next((short_name(path) for path in paths if path.is_file()), None)


def objection(source: Path, spelling: str) -> str | None:
    name, header = short_name(source), find_header(source, spelling)
    folder = name.split("/")[0]
    if folder not in ALLOWED:
        return f"{folder}/ has no place in the order. Give it one in {Path(__file__).name}"
    if header is None:
        for pattern, users in LIBRARY_USERS.items():
            if re.fullmatch(pattern, spelling) and not name.startswith(users):
                return f"only {users[0]} may use {spelling}. Call that instead"
    elif not header.startswith(f"{folder}/"):
        if header.endswith("/internal.h"):
            return f"{header} is for its own folder. Use a public header"
        if not header.startswith(ALLOWED[folder]):
            return f"{folder}/ may not include {header}. Move what both need to a lower folder"
    return None


def includes(source: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if include := INCLUDE.match(line):
            yield number, include[1]


def violations(sources: list[Path]) -> Iterator[str]:
    graph: TopologicalSorter[str] = TopologicalSorter()
    for source in sources:
        for number, spelling in includes(source):
            if reason := objection(source, spelling):
                yield f"{source.relative_to(ROOT)}:{number}: {reason}."
            if header := find_header(source, spelling):
                graph.add(header, short_name(source))
    try:
        graph.prepare()
    except CycleError as error:
        yield f"headers include each other: {' -> '.join(error.args[1])}. Move what they share."


def main() -> None:
    sources = sorted([*ROOT.glob("bpf/**/*.[ch]"), *ROOT.glob("userspace/**/*.[ch]")])
    sys.exit("\n".join(violations(sources)) or None)


if __name__ == "__main__":
    main()
