"""Captures of a whole host, and directories of them, as the agent writes them."""

from datetime import UTC, datetime

from .trace_builder import Trace

S = 10**9
MINUTE = 60 * S
NOON = int(datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()) * S
SHOP_ID = "0123456789abcdef" * 4
MAIL_ID = "0123456789fedcba" * 4


def agents_name(start_unix_ns):
    start = datetime.fromtimestamp(start_unix_ns // S, UTC)
    return f"pitviper-{start:%Y%m%dT%H%M%S}.{start_unix_ns % S // 10**6:03}Z.pvp"


def save_sampled(trace, path):
    return trace.save(path, timeline=False, kind="SAMPLED")


def save_interval(folder, trace, start_unix_ns):
    trace.start_unix_ns = start_unix_ns
    path = folder / agents_name(start_unix_ns)
    save_sampled(trace, path)
    return path


def host():
    """A minute in which five processes and nginx use 55 s of CPU."""
    trace = Trace()
    shop = {"service": "shop", "container": SHOP_ID, "zone": "a"}
    for pid, labels, function, cpu_s, python in [
        (10, shop, "checkout", 8, "3.11.2"),
        (11, shop | {"zone": "b"}, "browse", 12, "3.11.2"),
        (20, {"service": "mail", "container": MAIL_ID, "zone": "a"}, "send", 5, "3.14.1"),
        (30, {"service": "cron"}, "tick", 1, "3.14.1"),
        (40, {}, "scratch", 4, "3.1.5"),
    ]:
        thread = trace.process(pid, labels, command=f"python {function}.py", python=python)
        thread.run(function, cpu_s * S, calls=0)
        thread.run("rest", MINUTE - cpu_s * S, "SLEEP", calls=0)
    trace.program("nginx", 22 * S, {"cgroup": "/web"})
    trace.program("nginx", 3 * S, {"cgroup": "/proxy"})
    return trace
