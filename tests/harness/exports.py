"""What the tests of the exports that hold stacks have in common."""

from collections import Counter

from pytest import approx

from .capture import Capture, run_sanitized
from .environment import FIXTURES
from .task_examples import reference_trace, save_sampled, service, spawning_trace
from .trace_examples import US, hostile_trace, server_trace, trace_program

VIEWS = [
    ("sampled", ""),
    ("sampled", "--clock cpu"),
    ("sampled", "--thread wörker"),
    ("sampled", "--state gc --state idle"),
    ("sampled", "--root churn"),
    ("sampled", "--exclude importlib"),
    ("program", ""),
    ("server", ""),
    ("server", "--pid 8"),
    ("server", "--state io_wait"),
    ("server", "--clock cpu"),
    ("server", "--root handle"),
    ("server", "--exclude query"),
    ("no_timeline", ""),
    ("reference", "--tasks"),
    ("reference", "--clock task"),
    ("service", "--tasks --clock task"),
]


def save_examples(folder):
    return {
        "sampled": Capture(FIXTURES / "sampled-v1.pvp"),
        "traced": Capture(FIXTURES / "traced-v2.pvp"),
        "program": trace_program().save(folder / "program.pvp"),
        "server": server_trace().save(folder / "server.pvp"),
        "no_timeline": server_trace().save(folder / "no_timeline.pvp", timeline=False),
        "hostile": hostile_trace().save(folder / "hostile.pvp"),
        "reference": reference_trace().save(folder / "reference.pvp"),
        "spawning": spawning_trace().save(folder / "spawning.pvp"),
        "service": save_sampled(service(), folder / "service.pvp"),
    }


def run_export(capture, format_name, *arguments, **options):
    arguments = ("export", *capture.paths, "-f", format_name, *arguments)
    return run_sanitized(*arguments, **options)


def assert_same_as_collapsed(times_ns, stacks, spelling):
    """times_ns is by thread id and stack. Collapsed rounds each line by up to a microsecond."""
    collapsed_ns, line_cnts = Counter(), Counter()
    for stack in stacks:
        key = (stack.tid, getattr(stack, spelling))
        collapsed_ns[key] += stack.seconds * 1e9
        line_cnts[key] += 1

    assert collapsed_ns
    for key in {*times_ns, *collapsed_ns}:
        assert times_ns[key] == approx(collapsed_ns[key], abs=max(line_cnts[key], 1) * US), key
