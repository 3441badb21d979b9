"""The manual's recipes for memory, as they are written there."""

import signal
import subprocess

import pytest

from harness.capture import run_pitviper
from harness.environment import PITVIPER, WORKLOADS
from harness.frameworks import Recipe, program
from harness.processes import Child, read_line
from harness.web import GUNICORN, OLDER, SITES, call, serving, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]


def first_rows(report, title):
    """Of each process."""
    return [table.splitlines()[0].strip() for table in report.split(f"  {title}\n")[1:]]


def test_what_is_leaking_in_a_django_worker(tmp_path):
    recipe = Recipe("What is leaking?", tmp_path)
    command = [program("python"), *GUNICORN, "django_site:wsgi"]
    with serving(command, {"PYTHONPATH": str(SITES)}) as server:
        call(server.port, ["GET /hoard?size=1"])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with Child([PITVIPER, *recipe.take(server.pid)], **pipes) as heap:
            read_line(heap.process.stderr)
            call(server.port, ["GET /hoard?size=50000"] * 100)
            heap.process.send_signal(signal.SIGINT)
            growth = heap.process.communicate()[0].decode()
        holders = run_pitviper(*recipe.take(server.pid)).stdout
    print(growth, holders)

    assert any(
        row.startswith("+4.7") and row.endswith("bytes") for row in first_rows(growth, "Type")
    )
    assert any(
        row.endswith("django_site.HOARD -> list -> django_site.Visit.page -> bytes")
        for row in first_rows(holders, "Held by")
    )


def test_which_line_makes_a_pandas_jobs_peak(tmp_path):
    recipe, job = Recipe("Which line makes the peak?", tmp_path), WORKLOADS / "pandas_job.py"
    *recording, _, _ = recipe.take()
    run_pitviper(*recording, OLDER.path, job, cwd=tmp_path, env=site_env(OLDER))
    report = recipe.run()
    print(report)
    line = int(first_rows(report, "your innermost line")[0].rpartition(":")[2])

    assert "orders.merge(offers" in job.read_text().splitlines()[line - 1]
