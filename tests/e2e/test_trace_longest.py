"""Each function's longest call, against the clock that the workload reads around it."""

import pytest

from harness.environment import DEBIAN
from harness.timing import about
from harness.tracing import FEED_KINDS, TIMED_FEED_KINDS, Feed, by, trace_command, trace_workload

pytestmark = pytest.mark.usefixtures("bpf")


@by(TIMED_FEED_KINDS)
def test_one_long_call_shows_among_brief_ones(feed, tmp_path):
    capture, truth = trace_workload(tmp_path, feed, "uneven_calls")

    for name in ("mostly_brief", "sleeps", "steps"):
        assert capture.function(name)["longest"] / 1e9 == about(truth[name], rel=0.03), name
    # It has one call, of which tracing took most.
    much = capture.function("calls_much")
    assert 0.99 * much["total"] <= much["longest"] <= much["total"]


@pytest.mark.untimed
@by(FEED_KINDS)
def test_the_longest_call_sorts_and_is_null_where_calls_are_not_timed(feed, tmp_path):
    capture, _ = trace_workload(tmp_path, feed, "uneven_calls")
    rows = capture.view("--sort", "longest", "--clock", "cpu")["functions"]
    times = [row["longest"] or 0 for row in rows]

    assert times == sorted(times, reverse=True)
    assert (capture.function("sleeps")["longest"] is not None) == feed.is_timed
    assert ("  longest  function" in capture.text()) == feed.is_timed


def test_a_call_that_never_returns_is_as_long_as_it_was_traced(tmp_path):
    feed = Feed(DEBIAN, "hook")
    code = "import os, time\ndef hangs(): time.sleep(0.2); os._exit(0)\nhangs()"
    capture, _ = trace_command(tmp_path, [feed.python.path, "-c", code], "--via", feed.via)
    row = capture.function("hangs")

    assert row["longest"] >= 0.199e9
    assert row["longest"] == about(row["total"], rel=0.01)
