"""arm64's own compilers build pitviper, under emulation, and the result runs in a guest."""

import shutil
import subprocess

from guest import SUPPORTED, run_in_guests
from harness.capture import Capture
from harness.environment import DEPS, ROOT, clean_env
from harness.tracing import calls

TOOLS = DEPS / "arm64-tools"
BUILD_TIMEOUT_S = 7200
# Only the new user namespace knows of the emulator. The machine's /etc has apt's sources.
IN_ARM64 = r"""
root=$1 checkout=$2
mkdir -p "$root/checkout"
mount --bind "$checkout" "$root/checkout"
for folder in dev proc var/lib/apt; do mount --rbind /$folder "$root/$folder"; done
mount --rbind -o ro /etc "$root/etc"
formats=/proc/sys/fs/binfmt_misc
mount -t binfmt_misc none $formats
printf %s ":arm64:M:18:\xb7\x00::$root/usr/bin/qemu-aarch64-static:F" >$formats/register
exec chroot "$root" sh -ec 'test "$(uname -m)" = aarch64; make -C /checkout -j"$(nproc)" all static'
"""


def test_a_build_on_arm64_records_and_traces(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".deps", ".git"))
    shutil.rmtree(checkout / "build")
    subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-ec", IN_ARM64, "sh", TOOLS, checkout],
        env=clean_env(PATH="/usr/sbin:/usr/bin:/sbin:/bin"),
        timeout=BUILD_TIMEOUT_S,
        check=True,
    )

    def add_program(root):
        shutil.copy(checkout / "build/pitviper-static", root / "bin/pitviper")

    (results,) = run_in_guests(tmp_path, {SUPPORTED[0]: ["programs"]}, add_program).values()
    stacks = Capture(results / "native.pvp").stacks("--state", "sleep")

    assert any(stack.has("nap") and stack.has("do_nanosleep") for stack in stacks)
    assert calls(Capture(results / "hook.pvp").report, "nap") == 1
