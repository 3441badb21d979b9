import os

import pytest

from harness.environment import require


@pytest.fixture(scope="session")
def bpf():
    require(os.geteuid() == 0, "root, to load BPF programs")
    require(os.path.exists("/sys/kernel/btf/vmlinux"), "a kernel with BTF")
