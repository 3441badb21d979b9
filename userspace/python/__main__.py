"""`python -m pitviper` becomes the program that was installed with this module."""

from __future__ import annotations

import os
import shutil
import signal
import sys
from importlib import metadata


def find_program() -> str | None:
    """A wheel lists its files. The .deb and `make install` put the program on PATH."""
    for distribution in metadata.distributions(name="pitviper"):
        for file in distribution.files or []:
            if file.name == "pitviper" and os.path.isfile(file.locate()):
                return os.path.normpath(file.locate())
    return shutil.which("pitviper")


def main() -> None:
    program = find_program()
    if not program:
        sys.exit(
            "pitviper: can't find the program, which is neither beside this module nor on PATH. "
            "Install pitviper again, or add its folder to PATH."
        )
    # Python ignores these, and a launched command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"pitviper: can't run {program}: {error.strerror}. Install pitviper again.")


if __name__ == "__main__":
    main()
