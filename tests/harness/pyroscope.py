"""A stand-in for Pyroscope's push API on loopback, which enforces the server's default limits.

It reads protobuf by field number, so that a mistake in pitviper's schemas can't cancel out.
"""

import gzip
import json
import re
import ssl
import threading
import time
import uuid
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .environment import TIMEOUT_S

API_PATH = "/push.v1.PusherService/Push"
BURST_BYTES = 2_000_000
MAX_SAMPLES = 16_000
MAX_DEPTH = 1000
MAX_LABELS = 30
MAX_NAME_BYTES = 1024
MAX_VALUE_BYTES = 2048
MAX_AGE_S = 3600
MAX_LEAD_S = 600
FLUSH_DELAY_S = 0.5


def read_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def read_packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = read_varint(data, at)
        values.append(value)
    return values


def read_fields(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = read_varint(data, at)
        value, at = read_varint(data, at)
        assert tag & 7 in (0, 2), "wire type"
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


@dataclass(frozen=True)
class Pushed:
    labels: dict
    pprof: bytes
    type: str
    time_ns: int
    states_ns: Counter

    @property
    def identity(self):
        """The server keeps one of the profiles that share this."""
        return tuple(sorted(self.labels.items())), self.type, self.time_ns // 10**6


def read_labels(messages):
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(read_fields, messages)]
    labels = dict(pairs)
    assert len(labels) == len(pairs), "duplicate label"
    assert labels.get("__name__") and labels.get("service_name"), "missing label"
    assert labels.get("__delta__") == "false", "it would be taken for a running total"
    for name, value in pairs:
        assert re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name), f"label name {name!r}"
        assert len(name) <= MAX_NAME_BYTES and len(value.encode()) <= MAX_VALUE_BYTES, "long label"
    return labels


def read_states(samples, strings, labels):
    states_ns = Counter()
    assert 0 < len(samples) <= MAX_SAMPLES, "sample count"
    for sample in map(read_fields, samples):
        own = {strings[pair[1][0]]: strings[pair[2][0]] for pair in map(read_fields, sample[3])}
        (time_ns,) = read_packed(sample[2][0])
        assert 0 < len(read_packed(b"".join(sample[1]))) <= MAX_DEPTH, "stack depth"
        assert 0 < time_ns < 1 << 63, "a value that would be dropped"
        # A sample's labels join those of its series.
        assert own.keys() <= {"state", "endpoint"} - labels.keys(), "sample label"
        assert len(labels) + len(own) <= MAX_LABELS, "label count"
        states_ns[own["state"] if labels["__name__"] != "memory" else None] += time_ns
    return states_ns


def read_request(body):
    (series,) = map(read_fields, read_fields(body)[1])
    (sample,) = map(read_fields, series[2])
    labels, raw = read_labels(series[1]), gzip.decompress(sample[1][0])
    profile = read_fields(raw)
    strings = [text.decode() for text in profile[6]]
    (sample_type,), (period_type,), (time_ns,) = profile[1], profile[11], profile[9]
    names = (
        strings[read_fields(kind)[i][0]] for kind in (sample_type, period_type) for i in (1, 2)
    )

    uuid.UUID(sample[2][0].decode())
    assert strings[0] == "", "first string"
    assert len(raw) + sum(map(len, series[1])) <= BURST_BYTES, "size"
    assert -MAX_AGE_S < time_ns / 1e9 - time.time() < MAX_LEAD_S, "timestamp"
    states_ns = read_states(profile[2], strings, labels)
    return Pushed(labels, sample[1][0], ":".join([labels["__name__"], *names]), time_ns, states_ns)


def error(status, message="no", **headers):
    body = json.dumps({"code": "unknown", "message": message}).encode()
    return status, body, {"Content-Type": "application/json", **headers}


class Server(ThreadingHTTPServer):
    request_queue_size = 256


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # The client may have given up.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, body, headers = self.server.stand_in.answer(self, body)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Pyroscope:
    """Until start(), it holds its port and refuses connections.

    `interfere` gets each valid profile, and may return an answer in place of the acceptance.
    The real one answers at its next flush, up to FLUSH_DELAY_S later.
    """

    def __init__(self, certificate=None, prefix="", delay_s=0):
        self.server = Server(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server.server_bind()
        self.server.stand_in = self
        scheme = "https" if certificate else "http"
        self.url = f"{scheme}://127.0.0.1:{self.server.server_port}{prefix}"
        self.certificate, self.prefix, self.delay_s = certificate, prefix, delay_s
        self.identities = set()
        self.interfere = lambda pushed: None
        self.headers, self.accepted, self.violations = [], [], []
        self.changed = threading.Condition()
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.05])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.thread.is_alive():
            self.server.shutdown()
        self.server.server_close()
        assert self.violations == []

    def start(self):
        self.server.server_activate()
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.thread.start()
        return self

    def answer(self, request, body):
        with self.changed:
            self.headers.append(request.headers)
            self.changed.notify_all()
        try:
            assert request.path == self.prefix + API_PATH, "path"
            assert request.headers["Content-Type"] == "application/proto", "content type"
            pushed = read_request(body)
            assert pushed.identity not in self.identities, "a copy"
        except (AssertionError, LookupError, OSError, ValueError) as violation:
            self.violations.append(repr(violation))
            return error(400, repr(violation))
        if answer := self.interfere(pushed):
            return answer
        time.sleep(self.delay_s)
        with self.changed:
            self.identities.add(pushed.identity)
            self.accepted.append(pushed)
            self.changed.notify_all()
        return 200, b"", {"Content-Type": "application/proto"}

    def wait_for(self, holds):
        with self.changed:
            assert self.changed.wait_for(holds, TIMEOUT_S), self.violations

    def select(self, name, **labels):
        wanted = {"__name__": name, **labels}.items()
        return [pushed for pushed in self.accepted if wanted <= pushed.labels.items()]

    def states_ns(self, name, **labels):
        return sum((pushed.states_ns for pushed in self.select(name, **labels)), Counter())

    def save(self, folder, name, **labels):
        """Returns the paths of the pprof files, as they were sent."""
        paths = []
        for index, pushed in enumerate(self.select(name, **labels)):
            paths.append(folder / f"{name}-{index}.pb.gz")
            paths[-1].write_bytes(pushed.pprof)
        return paths
