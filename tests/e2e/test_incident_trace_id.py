"""An incident has the trace id that OpenTelemetry's own SDK gives."""

import pytest

from harness.capture import Capture
from harness.environment import EVERY, on
from harness.incidents import armed_agent, incidents, place
from harness.processes import workload
from harness.web import OLDER, RECENT, site_env

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]


def hang(folder, python, rule, *arguments):
    """Returns the incident, and the trace id of the span that was last started."""
    with workload(python, "spans", *arguments, env=site_env(python)) as target:
        target.send()
        trace_id = target.receive()["trace_id"]
        with armed_agent(folder, target, rule) as agent:
            agent.await_log(f"{rule} fired")
            agent.stop()
    (incident,) = incidents(folder)
    assert place(incident)[0] == "hang"
    return incident, trace_id


@on(EVERY)
def test_a_hung_thread_has_its_trace_among_many_variables(python, tmp_path):
    incident, trace_id = hang(tmp_path, python, "wait>50ms", "thread", 200)

    assert incident["trace_id"] == trace_id


@on([OLDER, RECENT])
def test_a_stall_has_the_trace_of_the_guilty_task(python, tmp_path):
    incident, trace_id = hang(tmp_path, python, "stall>100ms", "task", 0)
    (path,) = tmp_path.rglob("*stall*.pvp")

    assert incident["trace_id"] == trace_id
    assert f"Trace id   {trace_id}\n" in Capture(path).text()


def test_a_span_that_has_ended_gives_no_trace(tmp_path):
    incident, _ = hang(tmp_path, RECENT, "wait>50ms", "none", 0)

    assert incident["trace_id"] is None
