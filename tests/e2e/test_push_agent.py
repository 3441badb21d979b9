"""The real agent pushes what it records, through an outage and a restart."""

from collections import Counter

import pytest

from harness.agent import Agent, capture_paths, captures
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN
from harness.go_pprof import top
from harness.processes import until, workload
from harness.pushing import DIRECT
from harness.pyroscope import Pyroscope

pytestmark = [pytest.mark.untimed, pytest.mark.usefixtures("bpf")]

SECRET = "s3cr3t-Zq81"


def test_what_arrives_adds_up_to_the_captures(tmp_path):
    folder, secret = tmp_path / "captures", tmp_path / "secret"
    secret.write_text(SECRET)
    secret.chmod(0o600)
    with (
        Pyroscope() as server,
        workload(DEBIAN, "simple", env={"OTEL_SERVICE_NAME": "shop"}) as target,
    ):
        options = ["-p", target.pid, "-F", 499, "--dir", folder, "--interval", "200ms"]
        options += ["--push", server.url, "--push-auth-file", secret, "--label", "zone=a"]
        with Agent(*options, env=DIRECT) as first:
            target.go()
            first.stop()
        assert "left" in first.log and "can't push" in first.log

        with Agent(*options, env=DIRECT) as second:
            # The spool is tried at once, which may be before the agent is ready.
            if "can't push" not in second.log:
                second.await_log("can't push")
            server.start()
            second.await_log("works again")
            count = len(capture_paths(folder))
            until(lambda: capture_paths(folder), lambda paths: len(paths) > count)
            second.stop()

    # Each interval is scaled by itself before it is pushed.
    reports = [Capture(path).report for path in capture_paths(folder)]
    states_ns = sum((Counter(report["states"]) for report in reports), Counter())
    functions = [function for report in reports for function in report["functions"]]
    assert server.states_ns("wall", service_name="shop", zone="a") == states_ns
    assert (
        server.states_ns("process_cpu").total() == captures(folder).view("--clock", "cpu")["total"]
    )
    rows = top(*server.save(tmp_path, "wall"))
    for name in ("compute", "rest"):
        assert (
            rows[f"simple.py:{name}"][1]
            == sum(f["total"] for f in functions if f["name"] == name)
            > 0
        )
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer {SECRET}"}
    assert SECRET not in first.log + second.log
    assert list((folder / "pitviper-spool").iterdir()) == []


def test_a_folder_named_spool_is_left_alone(tmp_path):
    (theirs := tmp_path / "spool").mkdir()
    (theirs / "unfinished").touch()
    before = theirs.stat()
    with Pyroscope() as server:
        options = ["--dir", tmp_path, "--push", server.start().url]
        run_pitviper("agent", *options, "--", DEBIAN.path, "-c", "pass", env=DIRECT)

    assert (theirs.stat().st_uid, theirs.stat().st_mode) == (before.st_uid, before.st_mode)
    assert (theirs / "unfinished").exists()
