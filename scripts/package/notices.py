"""Prints the copyright notices of the libraries that are linked into a program.

    notices.py [--with-licences] LIBRARY...     each as the linker's -l takes it

They are those of the Debian packages that own the libraries. Debian's notices refer to the common
licences by their paths, so --with-licences adds those texts, for a file that leaves Debian.
"""

from __future__ import annotations

import argparse
import re
import subprocess
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")
HEADING = """\
The pitviper program contains the libraries below, each under its own licence.
Their sources are the Debian source packages that are named, unchanged. To link
the program with a changed library, build it from pitviper's source: see
docs/install.md there. This file grants no licence to pitviper itself.
"""


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def package_of(library: str) -> str:
    archive = Path(output_of("cc", f"-print-file-name=lib{library}.a")).resolve()
    return output_of("dpkg-query", "--search", str(archive)).split(":")[0]


def section(title: str, text: str) -> str:
    return f"\n{title}\n{'=' * len(title)}\n\n{text}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-licences", action="store_true")
    parser.add_argument("libraries", nargs="+")
    arguments = parser.parse_args()

    source_format = "--showformat=${source:Package} ${source:Version}\n"
    packages = {
        output_of("dpkg-query", "--show", source_format, package).splitlines()[0]: package
        for package in map(package_of, arguments.libraries)
    }
    text = HEADING + "".join(
        section(source, Path("/usr/share/doc", package, "copyright").read_text("utf-8"))
        for source, package in sorted(packages.items())
    )
    if arguments.with_licences:
        names = set(re.findall(rf"{COMMON_LICENCES}/([\w.-]*\w)", text))
        for name in sorted(names):
            text += section(str(COMMON_LICENCES / name), (COMMON_LICENCES / name).read_text())
    print(text, end="")


if __name__ == "__main__":
    main()
