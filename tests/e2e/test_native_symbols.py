"""Where the names of native frames come from, and what a damaged library costs."""

import os
import random
import struct
import subprocess

import pytest

from harness.capture import heaviest, seconds
from harness.environment import DEBIAN, SANITIZED, WORKLOADS
from harness.native import build
from harness.processes import Target, record_command, record_one_round, workload, workload_command

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

SOURCE = "spinning_library.c"
LINES = (WORKLOADS / SOURCE).read_text().splitlines()
HOT_PLACES = {f"{SOURCE}:hidden:{n}" for n, line in enumerate(LINES, 1) if "the hot line" in line}
SPLIT = "objcopy --only-keep-debug lib.so lib.debug; strip lib.so"
LINK = f"{SPLIT}; objcopy --add-gnu-debuglink=lib.debug lib.so"
MINI = "objcopy --only-keep-debug lib.so m; strip -g m; xz m; strip lib.so"
MINI += "; objcopy --add-section .gnu_debugdata=m.xz lib.so"
OPTIONS = ("--native", "-F", 999)


def library(folder, name, *flags, then=":", **options):
    path = build(SOURCE, folder / name / "lib.so", *flags, **options)
    subprocess.run(then, shell=True, cwd=path.parent, check=True)
    return path


def record_calls(folder, manner, *paths):
    with workload(DEBIAN, "library_caller", manner, *paths) as target:
        return record_one_round(folder, target, *OPTIONS, program=[SANITIZED])


def hottest(capture, name):
    return heaviest(s for s in capture.stacks("--clock", "cpu") if s.has(name))


def test_each_source_of_names(tmp_path):
    other = f"cc -O1 -g -shared -DHIDDEN=wrong {WORKLOADS / SOURCE} -o lib.debug"
    capture, _ = record_calls(
        tmp_path,
        "keep",
        library(tmp_path, "symtab"),
        library(tmp_path, "dwarf", "-g"),
        library(tmp_path, "compressed", "-g", "-gz"),
        library(tmp_path, "linked", "-g", then=LINK),
        library(tmp_path, "by_checksum", "-g", "-Wl,--build-id=none", then=LINK),
        library(tmp_path, "mini", then=MINI),
        library(tmp_path, "mismatched", "-g", then=f"{LINK}; {other}"),
        library(tmp_path, "stripped", "-fno-toplevel-reorder", then="cp lib.so all; strip lib.so"),
        library(tmp_path, "cplusplus", "-DHIDDEN=_ZN5space3Box4spinIiEEvT_"),
        library(tmp_path, "rust", "-DHIDDEN=_ZN5crate4spin17h0123456789abcdefE"),
        library(tmp_path, "go", then="objcopy --redefine-sym hidden=main.spin.isra.0 lib.so"),
        library(tmp_path, "rust_v0", "-DHIDDEN=_RNvCs1234_5crate4spin"),
    )
    symbols = subprocess.check_output(["nm", tmp_path / "stripped" / "all"], text=True)
    (address,) = (int(line[:16], 16) for line in symbols.splitlines() if line.endswith(" hidden"))

    for name in ("symtab", "mini"):
        assert hottest(capture, name)[-2:] == ("lib.so:entry:0", "lib.so:hidden:0"), name
    for name in ("dwarf", "compressed", "linked", "by_checksum"):
        assert hottest(capture, name)[-1] in HOT_PLACES, name
    assert hottest(capture, "stripped")[-2:] == ("lib.so:entry:0", f"lib.so+{address:#x}")
    assert hottest(capture, "mismatched")[-1].startswith("lib.so+0x")
    assert hottest(capture, "cplusplus")[-1] == "lib.so:space::Box::spin<int>:0"
    assert hottest(capture, "go")[-1] == "lib.so:main.spin:0"
    assert hottest(capture, "rust")[-1] == hottest(capture, "rust_v0")[-1] == "lib.so:crate::spin:0"


def test_in_a_container_with_a_debug_file_by_build_id(tmp_path):
    path = library(tmp_path, "outside", "-g", "-Wl,--build-id=0xabcdef01", then=SPLIT)
    inside = tmp_path / "inside"
    inside.mkdir()
    script = f"""
        mount -t tmpfs none {inside}; cp {path} {inside}; cd {inside}
        mkdir -p added/debug/.build-id/ab
        cp {path.parent}/lib.debug added/debug/.build-id/ab/cdef01.debug
        mount -t overlay none -o lowerdir={inside}/added:/usr/lib /usr/lib; exec "$@"
    """
    command = workload_command(DEBIAN, "library_caller", "keep", inside / "lib.so")
    with Target(["unshare", "--mount", "sh", "-ec", script, "sh", *command]) as target:
        capture, _ = record_one_round(tmp_path, target, *OPTIONS)

    assert hottest(capture, "inside")[-1] in HOT_PLACES
    assert {"path": str(inside / "lib.so"), "build_id": "abcdef01", "is_interpreter": False} in (
        capture.report["native"]["libraries"]
    )


def test_a_deleted_library(tmp_path):
    capture, _ = record_calls(tmp_path, "delete", library(tmp_path, "gone"))

    assert hottest(capture, "gone")[-1] == "lib.so:hidden:0"


def test_libraries_that_take_turns_at_one_address(tmp_path):
    names = ["first", "second", "third"]
    paths = [library(tmp_path, name, f"-DHIDDEN=in_{name}") for name in names]
    capture, truth = record_calls(tmp_path, "unload", *paths)
    stacks = capture.stacks("--clock", "cpu")

    assert len(set(truth["addresses"])) == 1
    for name in names:
        assert hottest(capture, name)[-1] == f"lib.so:in_{name}:0"
        assert all(s.has(name) for s in stacks if s.has(f"in_{name}"))


def test_a_process_that_exits_at_once(tmp_path):
    command = workload_command(DEBIAN, "library_caller", "unload", library(tmp_path, "brief"))
    capture, _ = record_command(tmp_path, command, *OPTIONS, input="go\n")

    assert hottest(capture, "brief")[-1] == "lib.so:hidden:0"


def test_without_unwinding_rules_the_gap_is_marked(tmp_path):
    path = library(tmp_path, "ruleless", "-fno-asynchronous-unwind-tables")
    capture, _ = record_calls(tmp_path, "keep", path)
    stacks = [s for s in capture.stacks("--clock", "cpu") if s.has("hidden")]

    assert hottest(capture, "ruleless")[0].startswith("library_caller.py:<module>")
    assert all(s.has("ruleless") and s.has("<unknown native>") for s in stacks)
    sample_count = capture.view("--root", "hidden", "--clock", "cpu")["cpu_samples"]
    assert capture.report["lost"]["native_unwound_in_part"] >= sample_count > 0


def damage(whole, seed):
    """Spoils what the dynamic linker doesn't read, so that the library still runs."""
    data, choices = bytearray(whole), random.Random(seed)
    (headers_at,) = struct.unpack_from("<Q", data, 0x28)
    unloaded_at = data.index(b"GCC: (")
    if seed % 4 == 0:
        return data[: choices.randrange(unloaded_at, len(data))]
    start, end = (headers_at, len(data)) if seed % 4 == 1 else (unloaded_at, headers_at)
    for _ in range(40):
        data[choices.randrange(start, end)] = choices.choice([0, 1, 0x7F, 0x80, 0xFF])
    return data


def test_damaged_libraries_cost_only_their_names(tmp_path):
    whole = library(tmp_path, "whole", "-g")
    paths = [tmp_path / f"damaged{seed}" / "lib.so" for seed in range(24)]
    for seed, path in enumerate(paths):
        os.mkdir(path.parent)
        path.write_bytes(damage(whole.read_bytes(), seed))
    capture, _ = record_calls(tmp_path, "keep", *paths, whole)
    stacks = capture.stacks("--clock", "cpu")

    assert hottest(capture, "whole")[-1] in HOT_PLACES
    for path in paths:
        assert seconds(s for s in stacks if s.has(path.parent.name) and s.has("call_each")) > 0.02
    # Those that are only cut short have their unwinding rules still.
    for path in paths[::4]:
        assert "<unknown native>" not in hottest(capture, path.parent.name)
