"""Hatchling runs this to put the static program in the wheel. PITVIPER_ARCH is make's ARCH."""

from __future__ import annotations

import os
import platform
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if platform.system() != "Linux":
            raise SystemExit("pitviper needs Linux, since it works by eBPF.")
        own_arch = platform.machine().replace("aarch64", "arm64")
        arch = os.environ.get("PITVIPER_ARCH", own_arch)
        folder = "build" if arch == own_arch else f"build/{arch}"
        for command in (
            ["bash", "scripts/install-packages", "--check", "build", "static"],
            ["make", f"-j{os.cpu_count()}", f"ARCH={arch}", "wheel-parts"],
        ):
            if status := subprocess.call(command, cwd=self.root):
                raise SystemExit(status)

        # The program needs no library, so it has the oldest tag of each kind that pip knows.
        machine = arch.replace("arm64", "aarch64")
        systems = ["manylinux_2_17", "manylinux2014", "musllinux_1_1"]
        build_data["tag"] = "py3-none-" + ".".join(f"{system}_{machine}" for system in systems)
        build_data["pure_python"] = False
        build_data["shared_scripts"] = {f"{folder}/pitviper-static": "pitviper"}
        build_data["extra_metadata"] = {
            f"{folder}/package/THIRD-PARTY-NOTICES": "THIRD-PARTY-NOTICES"
        }
