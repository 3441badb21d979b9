import os

import pytest

# Before the first import, so that a failed check in the harness shows its figures.
pytest.register_assert_rewrite("harness")

from harness.environment import require  # noqa: E402


@pytest.fixture(scope="session")
def bpf():
    require(os.geteuid() == 0, "root, to load BPF programs")
    require(os.path.exists("/sys/kernel/btf/vmlinux"), "a kernel with BTF")
