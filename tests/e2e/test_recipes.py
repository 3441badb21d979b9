"""The manual's recipes, on real frameworks with planted faults."""

import json
import re
import shutil
import subprocess

import pytest

from harness.capture import run_pitviper
from harness.environment import DEBIAN, new_socket_path
from harness.frameworks import (
    PROJECT,
    PROJECT_ENV,
    Recipe,
    fetch,
    line_of,
    own_rows,
    program,
    server,
)
from harness.processes import Child, Target, read_line
from harness.timing import about

pytestmark = pytest.mark.usefixtures("bpf")

QUERY_PLACE = f"at backend.py:{line_of('shop/backend.py', 'ours.recv')}"
PAGES = ["/refresh", "/checkout", "/listing", "/health"]


def entry(capture, name):
    (row,) = (row for row in capture.report["own_code"] if row["name"] == name)
    return row


def state_seconds(capture, name, state):
    return entry(capture, name)["states"][state] / 1e9


def waits_outside_own_code(capture):
    """The lock and I/O waits that no entry has, as a share of the parked and idle time."""
    states, entries = capture.report["states"], capture.report["own_code"]
    waited = sum(
        states[state] - sum(row["states"][state] for row in entries)
        for state in ("lock_wait", "io_wait", "sleep")
    )
    return waited / (states["parked"] + states["idle"])


DJANGO_SERVERS = {
    "gthread": ["gunicorn", "-b", "fd://{fd}", "--threads", 4, "--no-control-socket", "shop.wsgi"],
    "sync": [
        "gunicorn",
        "-b",
        "fd://{fd}",
        "-w",
        2,
        "--preload",
        "--no-control-socket",
        "shop.wsgi",
    ],
    "uwsgi": ["uwsgi", "--http-socket", "fd://{fd}", "--master", "--threads", 4, "-w", "shop.wsgi"],
}


@pytest.mark.parametrize(
    "kind",
    ["gthread", *(pytest.param(kind, marks=pytest.mark.full_only) for kind in ("sync", "uwsgi"))],
)
def test_which_endpoint_of_a_django_site_is_slow(tmp_path, kind):
    recipe = Recipe("Which endpoint is slow?", tmp_path)
    with server(*DJANGO_SERVERS[kind]) as site:
        fetch(site, *PAGES * 2, at_once=4)
        with recipe.attach(site.pid) as recording:
            fetch(site, *PAGES * 8, at_once=4)
            capture = recording.stop()
    report, tree, waits = recipe.run(), recipe.run(), recipe.run()
    print(report, tree, waits)
    rows = own_rows(report)

    assert "backend.py:query" in waits
    assert next(iter(rows)) == "refresh"
    assert (
        {"checkout", "Listing.get"} <= set(rows) <= {"refresh", "checkout", "Listing.get", "health"}
    )
    assert re.search(
        f"sleep [^;]* at line {line_of('shop/views.py', 'time.sleep')}|lock wait", rows["refresh"]
    )
    assert re.match(f"I/O wait [^;]* {QUERY_PLACE}", rows["checkout"])
    assert state_seconds(capture, "refresh", "sleep") == about(8 * 0.2, rel=0.05)
    assert state_seconds(capture, "checkout", "io_wait") == about(8 * 0.1, rel=0.05)
    assert (state_seconds(capture, "refresh", "lock_wait") > 0.1) == (kind != "sync")
    assert waits_outside_own_code(capture) < 0.05
    assert "backend.py:query" in tree and "refresh" not in tree


def test_which_endpoint_of_a_fastapi_site_is_slow(tmp_path):
    recipe = Recipe("Which endpoint is slow?", tmp_path)
    with server("uvicorn", "--fd", "{fd}", "--no-access-log", "shop.asgi:app") as site:
        fetch(site, "/checkout")
        with recipe.attach(site.pid) as recording:
            fetch(site, *["/refresh", "/checkout", "/health"] * 3)
            capture = recording.stop()
    report = recipe.run()
    print(report)

    assert list(own_rows(report))[:2] == ["refresh", "checkout"]
    assert state_seconds(capture, "refresh", "io_wait") == about(3 * 0.4, rel=0.05)
    assert capture.report["states"]["parked"] > 1e9
    assert waits_outside_own_code(capture) < 0.05


def test_which_celery_task_is_slow(tmp_path):
    recipe, socket_path = Recipe("Which task is slow?", tmp_path), new_socket_path()
    env = {**PROJECT_ENV, "REDIS_SOCKET": str(socket_path)}
    redis = [program("redis-server"), "--port", 0, "--unixsocket", socket_path, "--save", ""]
    celery = [program("celery"), "-q", "-A", "shop", "worker", "-c", 2, "--without-mingle"]
    with Child(redis, stdout=subprocess.PIPE, cwd=tmp_path) as broker:
        while "ready to accept" not in (line := read_line(broker.process.stdout)).lower():
            assert line
        with (
            Child(celery, env=env, cwd=tmp_path) as worker,
            Target([program("python"), PROJECT / "send_tasks.py"], env=env) as client,
            recipe.attach(worker.pid) as recording,
        ):
            client.go()
            capture = recording.stop()
    report = recipe.run()
    print(report)
    rows = own_rows(report)

    assert list(rows)[:2] == ["send_invoice", "resize_image"]
    assert re.match(f"I/O wait [^;]* {QUERY_PLACE}", rows["send_invoice"])
    assert state_seconds(capture, "send_invoice", "io_wait") == about(4 * 1, rel=0.05)
    assert capture.report["states"]["parked"] > 0 and capture.report["states"]["idle"] > 0
    assert waits_outside_own_code(capture) < 0.2


def test_which_test_is_slow(tmp_path):
    recipe = Recipe("Which test is slow?", tmp_path)
    shutil.copy(PROJECT / "test_shop.py", tmp_path)

    assert "23 passed" in recipe.run()
    rows = own_rows(report := recipe.run())
    print(report)
    assert list(rows)[:3] == ["test_payment", "test_polling", "database"]
    assert re.match(f"I/O wait 1.5. s {QUERY_PLACE}", rows["test_payment"])
    assert rows["database"].startswith("sleep")


def test_which_import_is_slow(tmp_path):
    recipe = Recipe("Which import is slow?", tmp_path)
    recipe.run()
    tree = recipe.run()
    print(tree)

    assert re.findall(r"shop/(\w+).py:<module>", tree)[:2] == ["reports", "tax_tables"]


def test_why_a_loop_stalls(tmp_path):
    recipe = Recipe("Why does my event loop stall?", tmp_path)
    with server("uvicorn", "--fd", "{fd}", "--no-access-log", "shop.asgi:app") as site:
        fetch(site, "/health")
        with recipe.attach(site.pid) as recording:
            fetch(site, "/health", "/refresh", "/health")
            recording.wait()
    report = recipe.run()
    print(report)

    assert "shop/asgi.py:refresh" in "\n".join(report.splitlines()[:25])


def test_a_job_is_compared_as_a_whole_and_a_service_by_the_second(tmp_path):
    def run(name, *arguments):
        job = [DEBIAN.path, "-m", "shop.nightly", *arguments]
        run_pitviper("record", "-o", tmp_path / name, "--", *job, env=PROJECT_ENV)
        return tmp_path / name

    def divisor(*arguments, status=0):
        gate = ("--json", "--fail-above", 20)
        return json.loads(run_pitviper("diff", *arguments, *gate, status=status).stdout)[
            "divided_by"
        ]

    # The work is brief, so that even on a busy machine the job without the sleep is the shorter.
    slow, fast = run("slow.pvp", 0.1, 2), run("fast.pvp", 0.1, 0)
    cut = tmp_path / "cut.pvp"
    run_pitviper(
        "record", "-o", cut, "-d", "200ms", "--", DEBIAN.path, "-c", "import time; time.sleep(1)"
    )

    assert divisor(slow, fast, "--clock", "busy") == "none"
    assert divisor(fast, slow, "--clock", "busy", status=3) == "none"
    assert divisor(slow, fast, "--clock", "cpu", "--per", "second", status=3) == "duration"
    assert divisor(cut, cut) == "duration"


def test_how_to_stop_a_slowdown_in_ci(tmp_path):
    recipe = Recipe("How do I stop a slowdown in CI?", tmp_path)
    recipe.run()
    recipe.run()
    comparison = recipe.run(status=3)
    print(comparison)

    assert "shop/backend.py:compute" in comparison
