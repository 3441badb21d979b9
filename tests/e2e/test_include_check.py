"""The lint that keeps includes pointing one way must be able to fail."""

import shutil
import subprocess
import sys

import pytest

from harness.environment import ROOT, TIMEOUT_S

SOUND_TREE = {
    "cli/main.h": '#include "kernel/probe.h"',
    "kernel/probe.h": '#include "util/text.h"\n#include <bpf/libbpf.h>',
    "kernel/internal.h": "",
    "util/text.h": '#include "util/alloc.h"',
    "util/alloc.h": "",
    "stacks/store.h": '#include "kernel/probe.h"',
    "sampling/ledger.h": '#include "stacks/store.h"',
}


def check(root, files):
    for name, text in files.items():
        path = root / "userspace" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    (root / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts" / "check_includes.py", root / "scripts")
    result = subprocess.run(
        [sys.executable, script], capture_output=True, timeout=TIMEOUT_S, check=False
    )
    return result.returncode, result.stderr.decode()


def test_a_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND_TREE) == (0, "")


@pytest.mark.parametrize(
    ("name", "spelling", "words"),
    [
        ("util/a.c", '"cli/main.h"', "util/a.c:1: util/ may not include cli/main.h"),
        ("util/a.c", '"../cli/main.h"', "util/ may not include cli/main.h"),
        ("cli/a.c", '"kernel/internal.h"', "is for its own folder"),
        ("cli/a.c", "<bpf/libbpf.h>", "only kernel/ may use"),
        ("processes/a.c", '"stacks/store.h"', "processes/ may not include stacks/store.h"),
        ("tracing/a.c", '"sampling/ledger.h"', "tracing/ may not include sampling/ledger.h"),
        ("new/a.c", "<stdio.h>", "new/ has no place"),
        ("util/alloc.h", '"util/text.h"', "headers include each other"),
    ],
)
def test_a_wrong_include_fails(tmp_path, name, spelling, words):
    status, errors = check(tmp_path, SOUND_TREE | {name: f"#include {spelling}"})

    assert status == 1 and words in errors
