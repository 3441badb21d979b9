"""Boots Debian's kernels in QEMU, with pitviper and Debian's Python in the initial file system."""

import os
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.environment import DEBIAN, DEPS, PITVIPER, WORKLOADS, require
from harness.root_folder import copy_with_libraries

KERNELS = {"5.10": DEPS / "vmlinuz-5.10", "6.1": DEPS / "vmlinuz", "6.12": DEPS / "vmlinuz-6.12"}
SUPPORTED = ["6.1", "6.12"]
SCRIPTS = Path(__file__).parent / "scripts"
STANDARD_LIBRARY = Path("/usr/lib/python3.11")
UNUSED_FOLDERS = ("test", "config-*", "lib2to3", "pydoc_data", "ensurepip", "distutils", "email")
BOOT_TIMEOUT_S = 600
# These cost an emulator far more than a CPU, as does a fifth level of page tables.
FOR_SPEED = "mitigations=off init_on_alloc=0"
# With a host thread for each CPU, QEMU can go on running code that the other CPU has just patched.
# The kernel patches itself as each tracepoint is attached, and then panics on a stale breakpoint.
EMULATOR = "qemu-system-x86_64 -accel tcg,thread=single -cpu max,la57=off -smp 2"

# The kernel passes on the `scripts` of its command line.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
export PATH=/bin:/usr/bin PYTHONDONTWRITEBYTECODE=1
cd /results
uname -r > kernel
for name in $(echo $scripts | tr , " "); do sh -x /scripts/$name.sh; done
stty -F /dev/ttyS1 raw
tar c . > /dev/ttyS1
poweroff -f
"""


def build_root(root):
    for folder in ("bin", "proc", "sys", "dev", "run", "tmp", "results"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "results"):
        (root / folder).chmod(0o777)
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
    shutil.copytree(SCRIPTS, root / "scripts")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)


def build_initramfs(folder):
    root, path = folder / "root", folder / "initramfs"
    build_root(root)
    with path.open("wb") as archive:
        names = b"\0".join(os.fsencode(path.relative_to(root)) for path in root.rglob("*"))
        pack = ["cpio", "--quiet", "--null", "--create", "--format=newc"]
        subprocess.run(pack, input=names, stdout=archive, cwd=root, check=True)
    return path


def boot(folder, initramfs, version, scripts):
    folder.mkdir()
    command = f"{EMULATOR} -m 1G -nic none -display none"
    command += " -no-reboot -serial file:console -serial file:results.tar"
    files = ["-kernel", KERNELS[version], "-initrd", initramfs]
    command_line = f"console=ttyS0 quiet panic=-1 {FOR_SPEED} scripts={','.join(scripts)}"
    try:
        subprocess.run(
            [*command.split(), *files, "-append", command_line],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            timeout=BOOT_TIMEOUT_S,
            check=True,
        )
    finally:
        print(f"Linux {version}:\n{(folder / 'console').read_text(errors='replace')}")
    assert (folder / "results.tar").stat().st_size, f"Linux {version} crashed: see its console"
    with tarfile.open(folder / "results.tar") as results:
        results.extractall(folder / "results")
    assert (folder / "results" / "kernel").read_text().startswith(f"{version}.")
    return folder / "results"


def run_in_guests(folder, scripts_by_version):
    """Runs scripts as root, in all guests at once. Returns the folder that each wrote to."""
    has_kernels = all(KERNELS[version].exists() for version in scripts_by_version)
    require(has_kernels and shutil.which("qemu-system-x86_64"), "QEMU and Debian's kernels")
    initramfs = build_initramfs(folder)
    with ThreadPoolExecutor() as pool:
        boots = {
            version: pool.submit(boot, folder / version, initramfs, version, scripts)
            for version, scripts in scripts_by_version.items()
        }
    return {version: finished.result() for version, finished in boots.items()}
