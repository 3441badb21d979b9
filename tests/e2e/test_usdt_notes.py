"""pitviper's reading of USDT notes, against libbcc's."""

import struct
import subprocess

import pytest

from harness.environment import CONDA_314, DEBIAN, DEBIAN_39, DEBIAN_315, ROOT, TOOLS, on


def read_sites(path):
    lines = subprocess.check_output([TOOLS / "compare_usdt_notes", path], text=True).splitlines()
    return [
        sorted(line.split()[1:] for line in lines if line.startswith(reader))
        for reader in ("pitviper", "bcc")
    ]


@on([DEBIAN_39, DEBIAN, DEBIAN_315])
def test_debians_probes(python):
    ours, bccs = read_sites(python.path)
    names = {name for name, *_ in ours}

    assert ours == bccs
    assert names >= {f"python:{n}" for n in ("function__entry", "function__return", "gc__start")}


def test_the_hooks_probe():
    ours, bccs = read_sites(ROOT / "build" / "hook" / "hook.so")

    assert ours == bccs
    assert {name for name, *_ in ours} == {
        f"pitviper:{name}" for name in ("allocation", "request", "signal")
    }


def test_a_build_without_probes():
    assert read_sites(CONDA_314.path) == [[], []]


@pytest.mark.parametrize("size", [0, 8, 30, 2**32 - 1])
def test_a_note_with_a_false_size_is_not_believed(tmp_path, size):
    library = bytearray((ROOT / "build" / "hook" / "hook.so").read_bytes())
    size_at = library.index(b"\3\0\0\0stapsdt\0") - 4
    library[size_at : size_at + 4] = struct.pack("<I", size)
    (tmp_path / "broken.so").write_bytes(library)
    command = [TOOLS / "compare_usdt_notes", tmp_path / "broken.so", "--ours"]

    assert subprocess.check_output(command) == b""
