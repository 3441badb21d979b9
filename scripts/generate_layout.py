#!/usr/bin/env python3
"""Writes a CPython release's layout into userspace/cpython/layouts/ARCH/, from its own headers.

    scripts/generate_layout.py INCLUDE_DIR...     such as /usr/include/python3.11
    scripts/generate_layout.py --check INCLUDE_DIR...

A file stands for its release and the later patch releases up to the next file, so nothing is
written for a release that an earlier file already describes. --check writes nothing, and fails if
it would have to.

It does so for each architecture, or the one of --arch. A release's headers are the same on both, so
either's will do. Another architecture needs its compiler: scripts/install-packages cross.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from layout_fields import Build, debug_checks, headers, object_fields, task_fields, walker_fields

LAYOUTS = Path(__file__).resolve().parent.parent / "userspace" / "cpython" / "layouts"
COMPILERS = {"x86_64": "x86_64-linux-gnu-gcc", "arm64": "aarch64-linux-gnu-gcc"}


@dataclass(frozen=True, order=True)
class Release:
    arch: str
    minor: int
    free_threaded: bool
    micro: int

    @property
    def path(self) -> Path:
        suffix = "t" if self.free_threaded else ""
        return LAYOUTS / self.arch / f"3.{self.minor}.{self.micro}{suffix}.inc"


def read_release(arch: str, include_dir: Path) -> Release:
    patchlevel = (include_dir / "patchlevel.h").read_text()
    minor, micro = (
        int(re.findall(rf"define PY_{part}_VERSION\s+(\d+)", patchlevel)[0])
        for part in ("MINOR", "MICRO")
    )
    config = (include_dir / "pyconfig.h").read_text()
    return Release(arch, minor, "#define Py_GIL_DISABLED 1" in config, micro)


def evaluate(arch: str, include_dir: Path, build: Build, expressions: list[str]) -> list[int]:
    """The compiler works each one out, and puts it in its assembly, so nothing has to run."""
    source = ["#define Py_BUILD_CORE 1", "#include <Python.h>", "#include <stddef.h>"]
    source += [f'#include "{header}"' for header in headers(build)]
    source += ["void list_values(void) {"]
    source += [f'__asm__("VALUE %0" :: "i"((long)({value})));' for value in expressions]
    source += ["}"]
    includes = [f"-I{include_dir / folder}" for folder in (".", "internal", "internal/mimalloc")]
    # Debian's pyconfig.h only chooses among those of each architecture.
    includes += [f"-I{include_dir.parent}"] if include_dir.parent != Path("/usr/include") else []
    command = [COMPILERS[arch], "-w", "-O2", "-DNDEBUG", *includes, "-S", "-xc", "-", "-o", "-"]
    assembly = subprocess.check_output(command, input="\n".join(source), text=True)
    return [int(value) for value in re.findall(r"VALUE \$?(-?\d+)", assembly)]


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
    values = iter(evaluate(release.arch, include_dir, build, expressions))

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
        earlier = Release(release.arch, release.minor, release.free_threaded, micro)
        if earlier.path.exists():
            return earlier.path.read_text() == layout_text(earlier, body)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--arch", choices=COMPILERS)
    parser.add_argument("include_dirs", nargs="+", type=Path, metavar="INCLUDE_DIR")
    arguments = parser.parse_args()

    status = 0
    arches = [arguments.arch] if arguments.arch else COMPILERS
    releases = [(read_release(arch, d), d) for arch in arches for d in arguments.include_dirs]
    for release, include_dir in sorted(releases):
        body = layout_body(include_dir, release)
        if is_described(release, body):
            continue
        if arguments.check:
            print(
                f"no {release.arch} layout describes {include_dir}; run without --check",
                file=sys.stderr,
            )
            status = 1
        else:
            release.path.write_text(layout_text(release, body))
            print(f"wrote {release.path.relative_to(LAYOUTS)}")
    return status


if __name__ == "__main__":
    sys.exit(main())
