"""Boots Debian's kernels in QEMU, with pitviper and Debian's Python in the initial file system."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness.environment import DEBIAN, DEPS, PITVIPER, ROOT, WORKLOADS, require
from harness.root_folder import copy_with_libraries

SUPPORTED = ["6.1", "6.12"]
SCRIPTS = Path(__file__).parent / "scripts"
STANDARD_LIBRARY = Path("/usr/lib/python3.11")
ARM64_FILES = DEPS / "arm64"
UNUSED_FOLDERS = ("test", "config-*", "lib2to3", "pydoc_data", "ensurepip", "distutils", "email")
BOOT_TIMEOUT_S = 1200
# These cost an emulator far more than a CPU, as does a fifth level of page tables.
FOR_SPEED = "mitigations=off init_on_alloc=0"

# The kernel passes on the variables of its command line.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
export PATH=/bin:/usr/bin PYTHONDONTWRITEBYTECODE=1
cd /results
uname -r > kernel
# Only the first process can do that.
[ $scripts = enter_debian ] && . /scripts/enter_debian.sh
for name in $(echo $scripts | tr , " "); do sh -x /scripts/$name.sh; done
stty -F /dev/$results_port raw
tar c . > /dev/$results_port
poweroff -f
"""


def copy_standard_library(source, root):
    shutil.copytree(
        source,
        root / STANDARD_LIBRARY.relative_to("/"),
        ignore=shutil.ignore_patterns(*UNUSED_FOLDERS),
        ignore_dangling_symlinks=True,
    )


def add_x86_programs(root):
    shutil.copy("/bin/busybox", root / "bin")
    copy_with_libraries(PITVIPER, root, "/bin/pitviper")
    copy_with_libraries("/usr/bin/setpriv", root, "/usr/bin/util-setpriv")
    copy_with_libraries(DEBIAN.path, root)
    copy_standard_library(STANDARD_LIBRARY, root)
    copy_with_libraries(next(STANDARD_LIBRARY.glob("lib-dynload/_ctypes.*")), root)


def add_arm64_programs(root):
    unpacked = ARM64_FILES / "root"
    for folder in ("lib", "usr/lib", "usr/share/python-wheels"):
        shutil.copytree(unpacked / folder, root / folder, symlinks=True)
    (root / "usr/bin").mkdir()
    shutil.copy(unpacked / "bin/busybox", root / "bin")
    shutil.copy(unpacked / "usr/bin/python3.11", root / "usr/bin")
    shutil.copy(unpacked / "usr/bin/setpriv", root / "usr/bin/util-setpriv")
    shutil.copy(ROOT / "build/arm64/pitviper-static", root / "bin/pitviper")


@dataclass(frozen=True)
class Machine:
    emulator: str
    ports: str  # the kernel's words for the console, and for where results go
    kernels: dict
    add_programs: Callable


X86 = Machine(
    # With a host thread for each CPU, QEMU can go on running code that the other CPU has just
    # patched. The kernel patches itself as each tracepoint is attached, and then panics.
    "qemu-system-x86_64 -accel tcg,thread=single -cpu max,la57=off -serial file:console"
    " -serial file:results.tar",
    "console=ttyS0 results_port=ttyS1",
    {"5.10": DEPS / "vmlinuz-5.10", "6.1": DEPS / "vmlinuz", "6.12": DEPS / "vmlinuz-6.12"},
    add_x86_programs,
)
ARM64 = Machine(
    # It has pointer authentication, by an algorithm that is quick to emulate.
    "qemu-system-aarch64 -machine virt -accel tcg -cpu max,pauth-impdef=on,sve=off,sme=off,lpa2=off"
    " -serial file:console -chardev file,id=results,path=results.tar"
    " -device pci-serial,chardev=results",
    "console=ttyAMA0 results_port=ttyS0",
    # The second has pages of 16 KiB.
    {"6.1": ARM64_FILES / "vmlinuz-6.1", "6.12": ARM64_FILES / "vmlinuz-6.12-16k"},
    add_arm64_programs,
)
MACHINE = ARM64 if os.environ.get("PITVIPER_GUEST_ARCH") == "arm64" else X86


def build_root(root):
    for folder in ("bin", "proc", "sys", "dev", "run", "tmp", "results"):
        (root / folder).mkdir(parents=True)
    for folder in ("tmp", "results"):
        (root / folder).chmod(0o777)
    root.chmod(0o755)
    MACHINE.add_programs(root)
    shutil.copytree(WORKLOADS, root / "workloads")
    shutil.copytree(SCRIPTS, root / "scripts")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)


def build_initramfs(folder, add_files):
    root, path = folder / "root", folder / "initramfs"
    build_root(root)
    add_files(root)
    with path.open("wb") as archive:
        names = b"\0".join(os.fsencode(path.relative_to(root)) for path in root.rglob("*"))
        pack = ["cpio", "--quiet", "--null", "--create", "--format=newc"]
        subprocess.run(pack, input=names, stdout=archive, cwd=root, check=True)
    return path


def boot(folder, initramfs, version, scripts, memory):
    folder.mkdir()
    command = f"{MACHINE.emulator} -smp 2 -m {memory} -nic none -display none -no-reboot"
    files = ["-kernel", MACHINE.kernels[version], "-initrd", initramfs]
    command_line = f"{MACHINE.ports} quiet panic=-1 {FOR_SPEED} scripts={','.join(scripts)}"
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


def run_in_guests(folder, scripts_by_version, add_files=lambda root: None, memory="1G"):
    """Runs scripts as root, in all guests at once. Returns the folder that each wrote to."""
    has_kernels = all(MACHINE.kernels[version].exists() for version in scripts_by_version)
    require(has_kernels and shutil.which(MACHINE.emulator.split()[0]), "QEMU and Debian's kernels")
    initramfs = build_initramfs(folder, add_files)
    with ThreadPoolExecutor() as pool:
        boots = {
            version: pool.submit(boot, folder / version, initramfs, version, scripts, memory)
            for version, scripts in scripts_by_version.items()
        }
    return {version: finished.result() for version, finished in boots.items()}
