"""report --waits: how often and how long, on what, and behind whom."""

import fcntl
import json
import socket
import ssl
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.environment import DEBIAN, EVERY, FREE_THREADED, STATISTICAL, new_socket_path, on
from harness.processes import Recording, record_one_round, until, workload
from harness.timing import about
from harness.upstreams import loopback, make_certificate, upstream

pytestmark = pytest.mark.usefixtures("bpf")


def is_receiving(system_call):
    return system_call.startswith("45 ")


def record_case(folder, python, case, *arguments, options=(), **popen_options):
    with workload(python, "wait_causes", case, json.dumps(arguments), **popen_options) as target:
        return record_one_round(folder, target, *options)


def waits(capture, state):
    return capture.view("--waits", "--state", state)["waits"]


def row_at(capture, state, name):
    return next(row for row in waits(capture, state) if row["name"] == name)


@on(STATISTICAL)
def test_peers_that_are_called_from_one_line_are_told_apart(python, tmp_path):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(make_certificate(tmp_path / "server.pem"))
    path = str(new_socket_path())
    listeners = [loopback(), loopback(), socket.create_server(path, family=socket.AF_UNIX)]
    listeners.append(socket.create_server(("::1", 0), family=socket.AF_INET6))
    with ExitStack() as stack:
        addresses = [stack.enter_context(upstream(listener, 0.05)) for listener in listeners]
        secure = stack.enter_context(upstream(loopback(), 0.05, tls))
        capture, _ = record_case(tmp_path, python, "peers", addresses, secure)
    rows = {row["on"]: row for row in waits(capture, "io_wait") if row["name"] == "ask"}
    # A page fault is an I/O wait too, which is on nothing, and far shorter than a peer's answer.
    faults = rows.pop(None, {"longest": 0})

    assert faults["longest"] / 1e9 < 0.025
    ports = [addresses[0][1], addresses[1][1], secure[1]]
    assert rows.keys() == {
        path,
        f"[::1]:{addresses[3][1]}",
        *(f"127.0.0.1:{port}" for port in ports),
    }
    assert len({row["line"] for row in rows.values()}) == 1
    text = capture.text("--waits")
    for on_what, row in rows.items():
        assert row["time"] / 1e9 == about(0.15, rel=0.1)
        assert f" on {on_what}\n" in text


@pytest.mark.untimed
def test_inbound_connections_share_the_row_of_their_port(tmp_path):
    with loopback() as listener:
        fd, address = listener.fileno(), listener.getsockname()
        with (
            workload(DEBIAN, "wait_causes", "serve", f"[{fd}]", pass_fds=[fd]) as target,
            Recording(tmp_path / "a.pvp", "-p", target.pid) as recording,
        ):
            target.send()
            for _ in range(3):
                with socket.create_connection(address) as client:
                    until(Path(f"/proc/{target.pid}/syscall").read_text, is_receiving)
                    # Only a wait of a sampling period or more is sure to be counted exactly.
                    time.sleep(0.02)
                    client.sendall(b"!")
                    client.recv(1)
            target.receive()
            capture = recording.stop()

    row = row_at(capture, "io_wait", "serve")
    assert (row["on"], row["count"]) == (f"clients of :{address[1]}", 3)


@pytest.mark.untimed
@on(STATISTICAL)
def test_a_wait_that_is_still_open_has_its_peer(python, tmp_path):
    path = tmp_path / "größe \x1b[2J.lock"
    with path.open("w") as file, loopback() as silent:
        fcntl.flock(file, fcntl.LOCK_EX)
        address = silent.getsockname()
        capture, _ = record_case(tmp_path, python, "blocked", address, str(path))
    rows = capture.view("--waits")["waits"]

    assert {
        (row["state"], row["on"], row["count"])
        for row in rows
        if "lambda" in row["name"] and row["on"]
    } == {
        ("io_wait", f"127.0.0.1:{address[1]}", 1),
        ("lock_wait", str(path), 1),
    }
    assert "\x1b" not in capture.text("--waits")


@on(EVERY)
@pytest.mark.parametrize("kind", ["Lock", "RLock"])
def test_a_lock_wait_has_the_thread_that_released_it(python, kind, tmp_path):
    capture, _ = record_case(tmp_path, python, "locks", kind)
    wanting = row_at(capture, "lock_wait", "want")
    held_s = {holder["name"]: holder["time"] / 1e9 for holder in wanting["holders"]}

    assert held_s == {"hold_long": about(0.3, rel=0.1), "hold_briefly": about(0.1, rel=0.1)}
    assert wanting["holder"]["name"] == "hold_long"
    assert row_at(capture, "lock_wait", "time_out")["holder"] is None
    assert "held by wait_causes.py:hold_long:" in capture.text("--waits")


@pytest.mark.untimed
def test_a_wait_across_windows_goes_whole_to_its_holder_beside_the_other_waits(tmp_path):
    capture, _ = record_case(tmp_path, DEBIAN, "across_a_cut", options=["--timeline"])
    wanting = row_at(capture, "lock_wait", "want")
    held_ns = {holder["name"]: holder["time"] for holder in wanting["holders"]}

    assert held_ns.keys() == {"hold_long", "hold_briefly"}
    assert held_ns["hold_long"] > wanting["longest"]
    assert sum(held_ns.values()) == pytest.approx(wanting["time"], rel=0.001)

    in_range = capture.view("--waits", "--state", "lock_wait", "--from", "1ms")["waits"]
    (cut,) = (row for row in in_range if row["name"] == "want")
    assert sum(part["time"] for part in cut["holders"]) == pytest.approx(cut["time"], rel=0.001)


@pytest.mark.untimed
@on([python for python in EVERY if python not in FREE_THREADED])
def test_a_gil_wait_has_what_the_holder_ran(python, tmp_path):
    capture, _ = record_case(tmp_path, python, "gil")
    row = row_at(capture, "gil_wait", "nap")

    assert (row["holder"]["name"], row["count"], row["longest"]) == ("hog", None, None)


@on(STATISTICAL)
def test_many_brief_waits_are_told_from_a_few_long_ones(python, tmp_path):
    capture, _ = record_case(tmp_path, python, "tail", options=("-F", 999))
    brief, long = (row_at(capture, "sleep", name) for name in ("always_brief", "rarely_long"))

    assert (brief["count"], long["count"]) == (100, 2)
    assert long["longest"] / 1e9 == about(0.25, rel=0.05)
    assert brief["longest"] / 1e9 == about(0.01, abs=0.01)

    def first_name(*order):
        return capture.view("--waits", "--state", "sleep", "--sort", *order)["waits"][0]["name"]

    assert (
        first_name("calls")
        == first_name("name")
        == first_name("longest", "--reverse")
        == brief["name"]
    )
    assert first_name("average") == first_name("calls", "--reverse") == long["name"]


@on(STATISTICAL)
def test_waits_that_are_only_drawn_are_counted_without_bias(python, tmp_path):
    capture, truth = record_case(tmp_path, python, "very_brief", 6000, options=("-F", 499))

    # 4.5 standard errors of the 800 that are drawn.
    assert row_at(capture, "sleep", "very_brief")["count"] == about(truth["switches"], rel=0.16)


@on(EVERY)
@pytest.mark.untimed
@pytest.mark.parametrize(("kind", "inner_wait_cnt"), [("Lock", 0), ("RLock", 0), ("Lock", 2)])
def test_a_queue_of_waiters_blames_the_thread_that_kept_the_lock(
    python, kind, inner_wait_cnt, tmp_path
):
    capture, _ = record_case(tmp_path, python, "queue", kind, inner_wait_cnt)
    rows = [row for row in waits(capture, "lock_wait") if row["name"] == "want_in_turn"]
    at_lock = max(rows, key=lambda row: row["line"])

    assert at_lock["holder"]["name"] == "hold_long"
    assert at_lock["holders"][0]["time"] >= 0.9 * at_lock["time"]


@pytest.mark.untimed
@on(STATISTICAL)
def test_polls_that_time_out_on_one_socket_are_one_wait_across_a_page_fault(python, tmp_path):
    with upstream(loopback(), 0.01) as address:
        capture, _ = record_case(tmp_path, python, "polls", address)
    (row, *_) = capture.view("--waits", "--sort", "longest", "--state", "io_wait")["waits"]

    assert (row["name"], row["count"]) == ("keep_polling", 2)
    assert 0.2e9 < row["longest"] < row["time"]


@pytest.mark.untimed
def test_a_server_that_waits_for_a_connections_next_request_is_parked(tmp_path):
    with loopback() as listener:
        fd = listener.fileno()
        with (
            workload(DEBIAN, "wait_causes", "keep_alive", f"[{fd}]", pass_fds=[fd]) as target,
            Recording(tmp_path / "a.pvp", "-p", target.pid) as recording,
        ):
            target.send()
            with socket.create_connection(listener.getsockname()):
                until(Path(f"/proc/{target.pid}/syscall").read_text, is_receiving)
                capture = recording.stop()

    ends = {stack.frames[-1] for stack in capture.stacks() if stack.has("readinto")}
    assert "<parked>" in ends and "<I/O wait>" not in ends
