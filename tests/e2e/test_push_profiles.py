"""What is pushed: series, clocks and stacks, and Pyroscope's limits."""

import socket

import pytest

from harness.go_pprof import top, total
from harness.pushing import push, save
from harness.pyroscope import MAX_DEPTH, MAX_SAMPLES, Pyroscope
from harness.trace_builder import GC, Function, Line, Trace, named, task
from harness.trace_examples import HOSTILE_NAMES

MAIN, WORK = Function("main"), Function("work")


@pytest.fixture
def server():
    with Pyroscope() as stand_in:
        yield stand_in.start()


def pushed_top(server, folder, name, *options):
    first, *rest = server.save(folder, name)
    return {
        name.removeprefix("shop/app.py:"): row for name, row in top(first, *options, *rest).items()
    }


def label_sets(server, name):
    return [
        {key: value for key, value in pushed.labels.items() if not key.startswith("__")}
        for pushed in sorted(server.select(name), key=lambda pushed: pushed.states_ns.total())
    ]


def busy_processes(*pids):
    trace = Trace()
    for pid in pids:
        trace.thread(tid=pid, pid=pid).add([MAIN], pid)
    return trace


def test_both_clocks_have_their_states(server, tmp_path):
    trace = Trace()
    for tid in (7, 8):
        thread = trace.thread(tid=tid)
        thread.add([MAIN, WORK], 100)
        thread.add([MAIN, WORK, GC], 20, "GC")
        thread.add([MAIN], 3000, "IO_WAIT")
    counts, log = push(server.url, save(trace, tmp_path / "a.pvp"))

    assert (counts, log) == ({"sent": 2}, "")
    assert sorted(pushed.type for pushed in server.accepted) == [
        "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
        "wall:wall:nanoseconds:wall:nanoseconds",
    ]
    on_cpu = {"work": (200, 240), "<GC>": (40, 40)}
    assert pushed_top(server, tmp_path, "process_cpu") == {"main": (0, 240), **on_cpu}
    assert pushed_top(server, tmp_path, "wall") == {
        "main": (0, 6240),
        "<I/O wait>": (6000, 6000),
        **on_cpu,
    }
    assert total(*server.save(tmp_path, "wall"), "-tagfocus=state=io_wait") == 6000


def test_processes_share_a_series_unless_a_lasting_label_differs(server, tmp_path):
    pod = {"service": "shop", "pod": "shop-1", "namespace": "prod", "zone": "a"}
    labels = {
        1: {**pod, "cgroup": "/a", "container": "aa", "pod_uid": "u1"},
        2: dict(reversed(pod.items())) | {"cgroup": "/b", "container": "bb", "pod_uid": "u2"},
        4: {"service": "shop", "container": "cc"},
    }
    push(server.url, save(busy_processes(1, 2, 4, 8), tmp_path / "a.pvp", labels))

    common = {"host": socket.gethostname(), "python_version": "3.11.2"}
    assert label_sets(server, "wall") == [
        {**common, "service_name": "shop", "pod": "shop-1", "namespace": "prod", "zone": "a"},
        {**common, "service_name": "shop", "container": "cc"},
        {**common, "service_name": "python"},
    ]
    assert sorted(pushed.states_ns["cpu"] for pushed in server.select("wall")) == [3, 4, 8]


def test_functions_of_one_name_stay_apart_by_their_files(server, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for time_ns, file in enumerate(["/src/shop/cart.py", "/src/mail/send.py"], 1):
        thread.add([Function("<module>", file)], time_ns)
    push(server.url, save(trace, tmp_path / "a.pvp"))

    assert pushed_top(server, tmp_path, "wall") == {
        "shop/cart.py:<module>": (1, 1),
        "mail/send.py:<module>": (2, 2),
    }


def test_other_programs_have_only_cpu_time(server, tmp_path):
    trace = Trace()
    trace.thread(tid=0, pid=0).add([named("[nginx]")], 500)
    push(server.url, save(trace, tmp_path / "a.pvp", {0: {"service": "nginx", "pod": "web"}}))

    assert label_sets(server, "process_cpu") == [
        {"service_name": "other-programs", "host": socket.gethostname(), "pod": "web"}
    ]
    assert server.select("wall") == []
    assert pushed_top(server, tmp_path, "process_cpu") == {"[nginx]": (500, 500)}


def test_stacks_are_by_task_and_suspended_time_is_left_out(server, tmp_path):
    trace = Trace()
    thread = trace.thread()
    thread.add([MAIN, WORK], 70, by_task=[MAIN, task(WORK), WORK])
    thread.suspend([MAIN, task(WORK), WORK], 9000)
    push(server.url, save(trace, tmp_path / "a.pvp"))

    assert pushed_top(server, tmp_path, "wall") == {
        "main": (0, 70),
        "<task>:work:0": (0, 70),
        "work": (70, 70),
    }


def test_labels_are_made_valid(server, tmp_path):
    odd = {"app.io/näme": "a\nb", "1st": "x", "__name__": "x", "state": "NY", "n" * 2000: "€" * 900}
    more = {f"more{i}": "x" for i in range(40)}
    labels = {1: {"service": "derived", "service_name": "given", "host": "node", **odd, **more}}
    _, log = push(server.url, save(busy_processes(1), tmp_path / "a.pvp", labels))

    (sent,) = label_sets(server, "wall")
    assert {name: value for name, value in sent.items() if name not in more} == {
        "service_name": "given",
        "host": "node",
        "python_version": "3.11.2",
        "app_io_n__me": "a\\x0ab",
        "label_1st": "x",
        "label___name__": "x",
        "label_state": "NY",
        "n" * 1024: "€" * 682,
    }
    assert "only 24 labels" in log


def test_the_idlest_of_too_many_services_share_a_series(server, tmp_path):
    pids = range(1, 411)
    labels = {pid: {"service": f"s{pid}"} for pid in pids}
    _, log = push(server.url, save(busy_processes(*pids), tmp_path / "a.pvp", labels))

    assert len(server.select("wall")) == 401
    assert server.states_ns("wall", service_name="other-services") == {"cpu": sum(range(11))}
    assert server.states_ns("wall") == {"cpu": sum(pids)}
    assert "over 400 sets of labels" in log


def test_many_stacks_are_split(server, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for line in range(MAX_SAMPLES + 1):
        thread.add([Line(MAIN, line // 100), Line(WORK, line % 100)], 1, "SLEEP")
    push(server.url, save(trace, tmp_path / "a.pvp"))

    assert [pushed.states_ns.total() for pushed in server.accepted] == [MAX_SAMPLES, 1]
    assert pushed_top(server, tmp_path, "wall")["work"] == (0, MAX_SAMPLES + 1)


def test_deep_stacks_of_long_names_are_cut_and_split(server, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for stack in range(3):
        names = [f"{'€' * 160}.f{stack}_{depth}" for depth in range(MAX_DEPTH)]
        thread.add([Function(name, f"/{name}.py") for name in names], 10**stack, "SLEEP")
    push(server.url, save(trace, tmp_path / "a.pvp"))

    rows = pushed_top(server, tmp_path, "wall")
    assert len(server.accepted) > 1
    assert (rows.pop("<sleep>"), rows.pop("<truncated>")) == ((111, 111), (0, 111))
    assert {name.rsplit(".", 1)[1]: time_ns for name, (_, time_ns) in rows.items()} == {
        f"f{stack}_{depth}": 10**stack for stack in range(3) for depth in range(2, MAX_DEPTH)
    }
    assert all(name.startswith("...€") for name in rows)


def test_a_stack_at_the_limit_is_whole(server, tmp_path):
    trace = Trace()
    trace.thread().add([MAIN, *[WORK] * (MAX_DEPTH - 2)], 5, "SLEEP")
    push(server.url, save(trace, tmp_path / "a.pvp"))

    assert set(pushed_top(server, tmp_path, "wall")) == {"main", "work", "<sleep>"}


def test_hostile_names_are_accepted(server, tmp_path):
    trace = Trace()
    thread = trace.thread()
    for name in HOSTILE_NAMES:
        thread.add([Function(name, name)], 1)
    push(server.url, save(trace, tmp_path / "a.pvp", {7: {"service": b"\xff\x1b"}}))

    assert server.states_ns("wall", service_name="\\xff\\x1b") == {"cpu": len(HOSTILE_NAMES)}


def test_an_interval_of_hours_is_not_too_old(server, tmp_path):
    trace = Trace()
    trace.thread().add([MAIN], 7200 * 10**9, "SLEEP")

    assert push(server.url, save(trace, tmp_path / "a.pvp", age_s=7200))[0] == {"sent": 1}
