"""Boots Debian's kernel in QEMU, with pitviper and Debian's Python in its initial file system."""

import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from harness.environment import DEBIAN, DEPS, PITVIPER, WORKLOADS, require
from harness.root_folder import copy_with_libraries

STANDARD_LIBRARY = Path("/usr/lib/python3.11")
UNUSED_FOLDERS = ("test", "config-*", "lib2to3", "pydoc_data", "ensurepip", "distutils", "email")
BOOT_TIMEOUT_S = 600

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
export PATH=/bin:/usr/bin PYTHONDONTWRITEBYTECODE=1
cd /results
sh -x /script
stty -F /dev/ttyS1 raw
tar c . > /dev/ttyS1
poweroff -f
"""


def build_root(root, script):
    for folder in ("bin", "proc", "sys", "dev", "run", "results"):
        (root / folder).mkdir(parents=True)
    (root / "results").chmod(0o777)
    root.chmod(0o755)
    shutil.copy("/bin/busybox", root / "bin")
    copy_with_libraries(PITVIPER, root, "/bin/pitviper")
    copy_with_libraries("/usr/bin/setpriv", root, "/usr/bin/util-setpriv")
    copy_with_libraries(DEBIAN.path, root)
    shutil.copytree(
        STANDARD_LIBRARY,
        root / STANDARD_LIBRARY.relative_to("/"),
        ignore=shutil.ignore_patterns(*UNUSED_FOLDERS),
        ignore_dangling_symlinks=True,
    )
    copy_with_libraries(next(STANDARD_LIBRARY.glob("lib-dynload/_ctypes.*")), root)
    shutil.copytree(WORKLOADS, root / "workloads")
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)


def run_in_guest(folder, script):
    """Runs a shell script as the guest's root. Returns the folder of the files that it wrote."""
    kernel = DEPS / "vmlinuz"
    require(kernel.exists() and shutil.which("qemu-system-x86_64"), "QEMU and Debian's kernel")
    root = folder / "root"
    build_root(root, script)
    with (folder / "initramfs").open("wb") as archive:
        names = b"\0".join(os.fsencode(path.relative_to(root)) for path in root.rglob("*"))
        pack = ["cpio", "--quiet", "--null", "--create", "--format=newc"]
        subprocess.run(pack, input=names, stdout=archive, cwd=root, check=True)
    command = "qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 1G -nic none -display none"
    command += " -no-reboot -serial file:console -serial file:results.tar -initrd initramfs"
    subprocess.run(
        [*command.split(), "-kernel", kernel, "-append", "console=ttyS0 quiet panic=-1"],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        timeout=BOOT_TIMEOUT_S,
        check=True,
    )
    print((folder / "console").read_text(errors="replace"))
    with tarfile.open(folder / "results.tar") as results:
        results.extractall(folder / "results")
    return folder / "results"
