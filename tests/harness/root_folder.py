"""Fills the root folder of a guest or a container with this machine's programs."""

import re
import shutil
import subprocess


def copy_with_libraries(program, root, destination=None):
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", program], text=True))
    for source, path in [
        (program, destination or program),
        *zip(libraries, libraries, strict=True),
    ]:
        target = root / str(path).lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
