"""Reads OTLP profiles with OpenTelemetry's own classes, and follows their indexes."""

import base64
import gzip
import json
import subprocess
from collections import Counter
from dataclasses import dataclass

from .environment import DEPS, TIMEOUT_S, Python, require
from .pyroscope import Pyroscope

API_PATH = "/v1development/profiles"
PROTOBUF = {"Content-Type": "application/x-protobuf"}
TABLES = ("mapping", "location", "function", "link", "string", "attribute", "stack")
TO_JSON = """
import base64, sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service
for line in sys.stdin:
    request = service.ExportProfilesServiceRequest.FromString(base64.b64decode(line))
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the protocol lacks"
    for link in request.dictionary.link_table:
        # So that its base64 spells the id in hexadecimal.
        link.trace_id = base64.b64decode(link.trace_id.hex())
    print(MessageToJson(request, indent=None))
"""


@dataclass(frozen=True)
class Sample:
    names: tuple  # root first
    frames: tuple
    attributes: dict
    value: int
    trace_id: str | None
    times_ns: list


@dataclass(frozen=True)
class Profile:
    resource: dict
    type: str
    start_ns: int
    duration_ns: int
    samples: list

    def sums(self):
        sums = Counter()
        for sample in self.samples:
            sums[sample.names] += sample.value
        return sums


class Dictionary:
    def __init__(self, tables):
        self.tables = tables
        for name in TABLES:
            first = tables[f"{name}Table"][0]
            assert not first or not any(first.values()), f"the first {name} must be empty"

    def entry(self, table, index):
        return self.tables[f"{table}Table"][index or 0]

    def pair(self, pair):
        """Each text may be in its place, or in the table."""
        key, value = pair.get("key") or self.entry("string", pair["keyStrindex"]), pair["value"]
        if "intValue" in value:
            return key, int(value["intValue"])
        return key, value.get("stringValue") or self.entry("string", value["stringValueStrindex"])

    def attributes(self, owner):
        indexes = owner.get("attributeIndices", [])
        return dict(self.pair(self.entry("attribute", index)) for index in indexes)

    def frame(self, index):
        location = self.entry("location", index)
        (line,) = location["lines"]
        function = self.entry("function", line["functionIndex"])
        mapping = self.entry("mapping", location.get("mappingIndex"))
        return {
            "name": self.entry("string", function.get("nameStrindex")),
            "file": self.entry("string", function.get("filenameStrindex")),
            "line": int(line.get("line", 0)),
            "type": self.attributes(location)["profile.frame.type"],
            "library": self.entry("string", mapping.get("filenameStrindex")),
        }

    def sample(self, sample):
        indexes = self.entry("stack", sample["stackIndex"])["locationIndices"]
        frames = tuple(map(self.frame, reversed(indexes)))
        (value,) = sample["values"]
        return Sample(
            tuple(frame["name"] for frame in frames),
            frames,
            self.attributes(sample),
            int(value),
            self.entry("link", sample.get("linkIndex")).get("traceId") or None,
            list(map(int, sample.get("timestampsUnixNano", []))),
        )

    def profile(self, resource, profile):
        kind = profile["sampleType"]
        attributes = dict(map(self.pair, resource["attributes"]))
        assert len(attributes) == len(resource["attributes"]), "a key is there twice"
        return Profile(
            attributes,
            "/".join(self.entry("string", kind[f"{part}Strindex"]) for part in ("type", "unit")),
            int(profile.get("timeUnixNano", 0)),
            int(profile.get("durationNano", 0)),
            list(map(self.sample, profile["samples"])),
        )


def resolve(request):
    """Takes OTLP's JSON, in which ids are hexadecimal."""
    dictionary = Dictionary(request["dictionary"])
    return [
        dictionary.profile(resource["resource"], profile)
        for resource in request["resourceProfiles"]
        for scope in resource["scopeProfiles"]
        for profile in scope["profiles"]
    ]


def decode(*bodies):
    require((DEPS / "otlp").exists(), "opentelemetry-proto; scripts/test fetches it")
    output = subprocess.check_output(
        [Python("3.13").path, "-B", "-c", TO_JSON],
        input=b"\n".join(map(base64.b64encode, bodies)),
        env={"PYTHONPATH": DEPS / "otlp/site-packages"},
        timeout=TIMEOUT_S,
    )
    return [profile for line in output.splitlines() for profile in resolve(json.loads(line))]


class Receiver(Pyroscope):
    """Keeps each request's body. `interfere` gets that."""

    def answer(self, request, body):
        sent = request.path, request.headers["Content-Type"], request.headers["Content-Encoding"]
        if sent != (API_PATH, PROTOBUF["Content-Type"], "gzip"):
            self.violations.append(sent)
        if answer := self.interfere(body):
            return answer
        self.accepted.append(gzip.decompress(body))
        return 200, b"", PROTOBUF

    def profiles(self):
        return decode(*self.accepted)
