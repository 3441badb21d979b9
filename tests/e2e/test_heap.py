"""pitviper heap, against heaps whose contents their workloads know."""

import json
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.capture import run_pitviper
from harness.environment import CONDA_314, DEBIAN, EVERY, PITVIPER, SANITIZED, Python, on
from harness.frameworks import program
from harness.incidents import order
from harness.processes import Child, read_line, workload

pytestmark = pytest.mark.untimed
ALLOCATORS = [Python("3.9"), DEBIAN, Python("3.14t")]
MIB = 1 << 20
PATHS = {
    "Session": "__main__.SESSIONS -> dict",
    "Item": "__main__.SESSIONS -> dict -> __main__.Session.cart -> list",
    "Registry.Entry": "__main__.Registry.entries -> list",
    "Wide": "__main__.APP -> types.SimpleNamespace.wide -> collections.deque",
    "InTraceback": "__main__.ERROR -> ValueError -> traceback -> traceback -> frame -> list",
    "InClosure": "__main__.CLOSURE -> function -> tuple -> cell -> list",
    "InCache": "__main__.cached -> functools._lru_cache_wrapper -> dict",
    "InFrame": "heap_shapes.py:hold.<locals>.backlog -> list",
    "Freed": "__main__.SURVIVORS -> list",
}
COUNTED = [*PATHS, "Link", "InGenerator", "InThreadLocal", "InQueue"]


def census(target, *options, **run_options):
    result = run_pitviper("heap", "-p", target.pid, "--json", *options, **run_options)
    (process,) = json.loads(result.stdout)["processes"]
    return process


def types_of(process):
    return {row["name"].removeprefix("__main__."): row for row in process["types"]}


def holders(target, name):
    rows = census(target, "--holders", name)["holders"]
    return {" -> ".join(row["path"][:-1]): row["count"] for row in rows}


def status_bytes(target, *labels):
    lines = Path(f"/proc/{target.pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(labels))


def check_counts(target, **run_options):
    types = types_of(census(target, **run_options))

    assert {name: types[name]["count"] for name in COUNTED} == dict.fromkeys(
        COUNTED, target.ready["count"]
    )
    assert types["datetime.time"]["count"] - target.ready["count"] in range(3)  # min and max
    assert "Decoy" not in types
    assert types["_io.StringIO"]["bytes"] == pytest.approx(4 * MIB, rel=0.01)
    for name, size in target.ready["sizes"].items():
        # mimalloc rounds each of a deque's blocks up, from 528 bytes to 640.
        sizes = [size, size * 640 / 528] if name == "MyDeque" else [size]
        # The debug allocator doubles each node of an OrderedDict.
        sizes += [size + 4 * MIB] if name == "MyOrdereddict" and run_options else []
        assert types[name]["count"] == 1
        assert pytest.approx(types[name]["bytes"], rel=0.01) in sizes, name


@pytest.mark.every_python
@on(EVERY)
def test_a_still_heap_is_counted_exactly_and_its_holders_are_found(python):
    with workload(python, "heap_shapes") as target:
        count = target.ready["count"]
        check_counts(target)
        target.go()
        assert {name: holders(target, name) for name in PATHS} == {
            name: {path: count} for name, path in PATHS.items()
        }
        ((generator, _),) = holders(target, "InGenerator").items()
        ((thread_local, _),) = holders(target, "InThreadLocal").items()
        ((queue, _),) = holders(target, "InQueue").items()
        chain = holders(target, "Link")

    assert generator.startswith("__main__.GENERATOR -> generator")
    assert thread_local.startswith("__main__.PER_THREAD")
    assert queue.startswith("__main__.QUEUE")
    assert len(chain) < 22 and sum(chain.values()) == count
    assert max(chain, key=chain.get).endswith("__main__.Link -> ...")


@pytest.mark.parametrize(
    ("python", "env"),
    [
        (DEBIAN, {"PYTHONMALLOC": "debug"}),
        (DEBIAN, {"PYTHONMALLOC": "malloc"}),
        (CONDA_314, {"PYTHONTRACEMALLOC": "1"}),
        (CONDA_314, {"PYTHONMALLOC": "mimalloc"}),
        (Python("3.14t"), {"PYTHONMALLOC": "debug"}),
    ],
    ids=str,
)
def test_other_allocators(python, env):
    with workload(python, "heap_shapes", env=env) as target:
        check_counts(target, program=[SANITIZED])


@on(ALLOCATORS)
def test_counts_agree_with_the_collectors_own(python):
    with workload(python, "heap_changes") as target:
        truth = order(target, "count_tracked")
        types = types_of(census(target))

    assert {name: types[name]["count"] for name in truth} == pytest.approx(truth, abs=2)


@on(EVERY)
def test_a_heap_that_changes_is_counted_within_one_percent(python):
    with workload(python, "heap_changes") as target:
        order(target, "churn")
        counts = [types_of(census(target))["Steady"]["count"] for _ in range(3)]

    assert counts == pytest.approx([target.ready["count"]] * 3, rel=0.01)


@on(ALLOCATORS)
def test_each_kind_of_memory_grows_by_what_was_added(python):
    shares = {"call_malloc": {"other_allocations": 1}, "share": {"shared": 1}}
    # mimalloc writes the zeros that calloc leaves to the kernel.
    shares |= {} if python.free_threaded else {"leave_untouched": {}}
    shares |= {"fragment": {"objects": 0.25, "pool_free": 0.75}}
    with workload(python, "heap_changes") as target:
        size, before = target.ready["size"], census(target)
        for change, share_by_kind in shares.items():
            order(target, change)
            after = census(target)
            for kind, now in after["accounted"].items():
                growth = (now - before["accounted"][kind]) / size
                assert growth == pytest.approx(share_by_kind.get(kind, 0), abs=0.06), (change, kind)
            before = after

        assert sum(after["accounted"].values()) == after["rss"]
        assert after["rss"] == pytest.approx(status_bytes(target, "Rss:"), abs=MIB)


@on(ALLOCATORS)
def test_no_page_is_brought_in(python):
    with workload(python, "heap_changes") as target:
        order(target, "leave_untouched")
        before = present_pages(target.pid)
        untouched = types_of(census(target, "--holders", "bytes"))["bytes"]

        assert present_pages(target.pid) - before == set()
    untouched_share = (untouched["bytes"] - untouched["resident"]) / target.ready["size"]
    assert untouched_share > 0.9 or python.free_threaded


def present_pages(pid):
    found = set()
    with open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) // 4096 for address in line.split()[0].split("-"))
            if "[vsyscall]" not in line:
                pagemap.seek(start * 8)
                flags = pagemap.read((end - start) * 8)[7::8]
                found |= {start + index for index, flag in enumerate(flags) if flag & 0x80}
    return found


def test_an_arrays_data_count_once():
    with workload(SimpleNamespace(path=program("python")), "heap_changes") as target:
        order(target, "make_arrays")
        arrays = types_of(census(target))["numpy.ndarray"]
        size = target.ready["size"]

        assert holders(target, "Steady") == {"__main__.KEPT -> list -> numpy.ndarray": 1000}
    assert arrays["bytes"] == pytest.approx(2 * size, rel=0.01)
    assert arrays["resident"] == pytest.approx(size, rel=0.05)


@on(ALLOCATORS)
def test_a_sample_of_the_pools_is_right_within_its_margins(python):
    with workload(python, "heap_changes") as target:
        order(target, "crowd")
        whole = types_of(census(target))
        sampled = types_of(census(target, "--max-read", "20M"))

    assert "margin" not in whole["Steady"]
    assert 0 < sampled["Steady"]["count_margin"] < 0.25 * whole["Steady"]["count"]
    for name in ("Steady", "Leaked", "list", "bytes", "dict"):
        # A margin is three standard errors, and tests allow 4.5.
        for key, margin in {"count": "count_margin", "bytes": "margin"}.items():
            error = abs(sampled[name][key] - whole[name][key])
            assert error <= 1.5 * sampled[name][margin], (name, key)


def look_twice(target, between, *options):
    command = [PITVIPER, "heap", "-p", target.pid, "-d", "1h", *options]
    with Child(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as heap:
        assert "Looking again in" in read_line(heap.process.stderr)
        between()
        heap.process.send_signal(signal.SIGINT)
        output = heap.process.communicate()[0].decode()
    assert heap.process.returncode == 0
    return output


def test_two_looks_sort_by_growth():
    with workload(DEBIAN, "heap_changes") as target:
        order(target, "small_crowd")
        output = look_twice(target, lambda: order(target, "leak"), "--json", "--holders", "bytes")
        text = look_twice(target, lambda: order(target, "leak"))
    (process,) = json.loads(output)["processes"]

    assert types_of(process)["Leaked"]["count_change"] == 1000
    assert types_of(process)["Steady"]["bytes_change"] == 0
    assert process["types"][0]["name"] == "bytes"
    assert process["types"][0]["bytes"] < types_of(process)["Steady"]["bytes"]
    assert process["holders"][0]["path"] == [
        "__main__.LEAK",
        "dict",
        "__main__.Leaked.body",
        "bytes",
    ]
    assert process["holders"][0]["count_change"] == 1000
    assert process["holders"][0]["count"] < max(row["count"] for row in process["holders"])
    assert text.split("Type\n")[1].splitlines()[0].endswith("  bytes")


def test_a_process_that_ends_between_the_looks_keeps_its_first():
    with workload(DEBIAN, "heap_changes") as target:
        output = look_twice(target, lambda: target.process.communicate(b""))

    assert "Resident: " in output and "was there only at the first look" in output


def test_names_stay_text_and_no_value_is_shown():
    with workload(DEBIAN, "heap_changes") as target:
        order(target, "name_oddly")
        text = run_pitviper("heap", "-p", target.pid, "--holders", "Steady").stdout
        unknown = run_pitviper("heap", "-p", target.pid, "--holders", "teady", status=1).stderr

    assert "__main__.KEPT -> list -> __main__.\\x1b[2J" in text
    assert "\x1b" not in text and "hunter2" not in text
    assert "no live object has the type 'teady'" in unknown
