#!/usr/bin/env python3
"""Writes a CPython release's layout into userspace/cpython/layouts/, from its own headers.

    scripts/generate_layout.py INCLUDE_DIR...     such as /usr/include/python3.11
    scripts/generate_layout.py --check INCLUDE_DIR...

A file stands for its release and the later patch releases up to the next file, so nothing is
written for a release that an earlier file already describes. --check writes nothing, and fails if
it would have to.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from layout_fields import Build, debug_checks, headers, object_fields, task_fields, walker_fields

LAYOUTS = Path(__file__).resolve().parent.parent / "userspace" / "cpython" / "layouts"


@dataclass(frozen=True, order=True)
class Release:
    minor: int
    free_threaded: bool
    micro: int

    @property
    def path(self) -> Path:
        return LAYOUTS / f"3.{self.minor}.{self.micro}{'t' if self.free_threaded else ''}.inc"


def read_release(include_dir: Path) -> Release:
    patchlevel = (include_dir / "patchlevel.h").read_text()
    minor, micro = (
        int(re.findall(rf"define PY_{part}_VERSION\s+(\d+)", patchlevel)[0])
        for part in ("MINOR", "MICRO")
    )
    config = (include_dir / "pyconfig.h").read_text()
    return Release(minor, "#define Py_GIL_DISABLED 1" in config, micro)


def evaluate(include_dir: Path, build: Build, expressions: list[str]) -> list[int]:
    """Compiles and runs a program that prints each C expression."""
    source = ["#define Py_BUILD_CORE 1", "#include <Python.h>", "#include <stddef.h>"]
    source += [f'#include "{header}"' for header in headers(build)]
    source += ["int main(void) {"]
    source += [f'printf("%ld\\n", (long)({expression}));' for expression in expressions]
    source += ["}"]
    includes = [f"-I{include_dir / folder}" for folder in (".", "internal", "internal/mimalloc")]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "print_layout"
        command = ["cc", "-w", "-DNDEBUG", *includes, "-xc", "-", "-o", str(program)]
        subprocess.run(command, input="\n".join(source), text=True, check=True)
        return [int(line) for line in subprocess.check_output([program]).split()]


def layout_body(include_dir: Path, release: Release) -> str:
    build = Build(release.minor, release.micro, release.free_threaded)
    groups = {
        "walker": walker_fields(build),
        "objects": object_fields(build),
        "tasks": task_fields(build),
    }
    checks = debug_checks(build)
    expressions = [expression for group in groups.values() for expression in group.values()]
    for member, expression in checks.items():
        expressions += [f"offsetof(_Py_DebugOffsets, {member})", expression]
    values = iter(evaluate(include_dir, build, expressions))

    lines = []
    for name, group in groups.items():
        lines += [f"\t.{name} = {{"]
        lines += [f"\t\t.{field} = {next(values)}," for field in group]
        lines += ["\t},"]
    if checks:
        lines += ["\t.checks = {"]
        lines += [f'\t\t{{ "{member}", {next(values)}, {next(values)} }},' for member in checks]
        lines += ["\t},"]
    return "\n".join(lines) + "\n"


def layout_text(release: Release, body: str) -> str:
    return (
        "/* Written by scripts/generate_layout.py. */\n{\n"
        f"\t.minor = {release.minor},\n"
        f"\t.first_micro = {release.micro},\n"
        f"\t.free_threaded = {str(release.free_threaded).lower()},\n"
        f"{body}}},\n"
    )


def is_described(release: Release, body: str) -> bool:
    for micro in range(release.micro, -1, -1):
        earlier = Release(release.minor, release.free_threaded, micro)
        if earlier.path.exists():
            return earlier.path.read_text() == layout_text(earlier, body)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    parser.add_argument("include_dirs", nargs="+", type=Path, metavar="INCLUDE_DIR")
    arguments = parser.parse_args()

    status = 0
    for release, include_dir in sorted((read_release(d), d) for d in arguments.include_dirs):
        body = layout_body(include_dir, release)
        if is_described(release, body):
            continue
        if arguments.check:
            print(f"no layout describes {include_dir}; run without --check", file=sys.stderr)
            status = 1
        else:
            release.path.write_text(layout_text(release, body))
            print(f"wrote {release.path.name}")
    return status


if __name__ == "__main__":
    sys.exit(main())
