"""seeds.py FOLDER: writes valid inputs for each fuzz target to FOLDER/TARGET/.

They are made and not stored, so that they follow the formats and the interpreters.
"""

import gzip
import lzma
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import import_examples
from harness.capture import bodies_of, file_of, run_pitviper
from harness.environment import EVERY, FIXTURES, ROOT, TIMEOUT_S, TOOLS, WORKLOADS, clean_env
from harness.host_examples import SHOP_ID, host, save_sampled
from harness.incident_examples import save_stall
from harness.task_examples import reference_trace, service
from harness.trace_builder import GC, Function, Line, Trace, encode, named
from harness.trace_examples import hostile_trace, server_trace

CHUNKED = FIXTURES / "chunks-v6.pvp"
COMMAND_CNT = 27  # in commands.c, which also has these filters
NO_FILTER, TASK_CLOCK, TASKS, FROM = 0, 2, 3, 9
MEMORY_TARGETS = ["frames", "tasks", "objects", "heap"]
POD_UID = "12345678_1234_1234_1234_123456789abc"

REQUESTS = """
duration_ns: 1000 sample_hz: 100 window_count: 1 has_requests: true
strings: ["", "f", "/a.py", "Main", "GET /", "request"]
functions { name: 1 file: 2 short_file: 2 first_line: 3 }
frames { function: [0] line: [4] } nodes { parent: [0] frame: [0] }
processes { pid: 7 } threads { tid: 8 name: 3 }
label_sets { size: [1, 3] key: [0, 0, 1, 2] value: [4, 4, 5, 1]
  keys { name: "endpoint" type: LABEL_STRING } keys { name: "trigger" type: LABEL_STRING }
  keys { name: "shares_thread" } }
sample_rows { thread: [0] node: [1] label_set: [1] values { name: "time" value: [90] } }
events { kind: "request_bucket" thread: [0, 0] label_set: [1, 1] duration_ns: [10, 60]
  values { name: "requests" unit: VALUE_COUNT value: [3, 1] }
  values { name: "time" value: [30, 60] }
  values { name: "longest_request" combining: COMBINE_GREATEST value: [10, 60] } }
events { kind: "slow_request" thread: [0] node: [1] state: [AWAITING] label_set: [2]
  duration_ns: [60] values { name: "time.awaiting" value: [60] } }
"""
MEMORY_FILTER = 15
MEMORY = """
duration_ns: 4000000000 sample_hz: 100 window_count: 1 has_allocations: true
strings: ["", "f", "/a.py", "Main", "rss>1G", "rss", "a.Order"]
functions { name: 1 file: 2 short_file: 2 first_line: 3 }
frames { function: [0] line: [4] } nodes { parent: [0] frame: [0] }
processes { pid: 7 } threads { tid: 8 name: 3 }
label_sets { size: [1, 2] key: [0, 1, 2] value: [6, 5, 4] keys { name: "type" type: LABEL_STRING }
  keys { name: "trigger" type: LABEL_STRING } keys { name: "rule" type: LABEL_STRING } }
sample_rows { thread: [0] node: [1] values { name: "time" value: [90] } }
events { kind: "resident" thread: [0, 0] start_step_ns: [0, 3000000000]
  values { name: "anonymous" unit: VALUE_BYTES value: [1000, 90000000] } }
events { kind: "incident" thread: [0] label_set: [2] duration_ns: [3000000000] }
events { kind: "heap_type" thread: [0] label_set: [1]
  values { name: "objects" unit: VALUE_COUNT value: [3] } }
events { kind: "allocations" thread: [0] node: [1]
  values { name: "live" unit: VALUE_BYTES combining: COMBINE_LAST value: [500000] }
  values { name: "at_peak" unit: VALUE_BYTES combining: COMBINE_GREATEST value: [700000] } }
"""
OWN_EXPORT = """\
tid:7;<task>:main:0;app.py:main:3;<task>:poller:0;asyncio/tasks.py:sleep:9;<awaiting> 900
tid:7;<task>:main:0;app.py:main:4;libz.so.1:deflate:0;[kernel]:do_syscall_64:0 50
tid:7;<task>:main:0;app.py:main:5;<executor>;<region load>;<GIL wait> 20
"""
AUSTIN_FULL = "# mode: full\r\nP7;T0:7;/srv/app.py:churn:5 200,1,-64\r\nP7;T0:7 100,0,0\r\n"
RULES = "# ours\nshop = ^shop/(?!lib)  # not lib\r\ngröße\u00a0= \\w+\\.py:Shop\n"


def native_trace():
    trace = Trace()
    thread = trace.thread()
    python = Line(Function("main"), 2)
    library, kernel = Function("deflate", "libz.so.1", 0, "NATIVE"), named("<kernel>", "KERNEL")
    thread.add([python, named("<GIL released>", "NATIVE"), library, kernel], 3_000_000)
    thread.add([python, GC, library], 2_000_000, "GC")
    return trace


def add_native_facts(text):
    text = text.replace("kind: NATIVE name: 5", "mapping: 1 kind: NATIVE name: 5")
    text = text.replace("switches: 0", "gc_pauses { count: 2 total_ns: 9 longest_ns: 7 }")
    text = text.replace("processes {", "processes { gc_source: GC_PROBES")
    return text + " frame_sources: 3 notes: 1 mappings { path: 6 end_address: 4096 }"


def capture_seeds(scratch):
    def body_of(capture):
        return bodies_of(capture.paths[0].read_bytes())[0]

    def in_format_6(body):
        export = run_pitviper("export", "-", "-f", "capture", input=file_of(body), text=False)
        return bodies_of(export.stdout)[0]

    path = scratch / "example.pvp"
    server = body_of(server_trace().save(path, estimated=["calls"], lost=["tree full"]))
    examples = [
        (server, FROM),
        (body_of(hostile_trace().save(path)), NO_FILTER),
        (body_of(reference_trace().save(path)), TASKS),
        (body_of(save_sampled(service(), path)), TASK_CLOCK),
        (body_of(save_sampled(host(), path)), NO_FILTER),
        (body_of(save_stall(path)), FROM),
        (body_of(native_trace().save(path, kind="SAMPLED", damage=add_native_facts)), NO_FILTER),
    ]
    examples += [(in_format_6(body), its_filter) for body, its_filter in examples]
    examples.append((bodies_of(CHUNKED.read_bytes())[0], FROM))
    for body, its_filter in examples:
        yield from (bytes([command, its_filter, 0]) + body for command in (0, 1, 15, 19))
    # Each command that has no use for lines, a label or requests, and then those.
    yield from (bytes([i, 0, 0]) + server for i in range(COMMAND_CNT - 2) if i not in (3, 9))
    yield from (bytes([i, 0, 0]) + examples[4][0] for i in (3, 9))
    yield from (bytes([i, 0, 0]) + encode(REQUESTS) for i in (COMMAND_CNT - 2, COMMAND_CNT - 1, 21))
    yield from (bytes([i, 0, 0]) + encode(MEMORY) for i in (0, 1, 21))
    yield from (bytes([i, MEMORY_FILTER, 0]) + encode(MEMORY) for i in (0, 1, 11, 14, 22))


def capture_file_seeds(_):
    content = (FIXTURES / "tasks-v3.pvp").read_bytes()
    unfinished = file_of(*bodies_of(CHUNKED.read_bytes()), is_finished=False)[:-1]
    return [content, gzip.compress(content, mtime=0), CHUNKED.read_bytes(), unfinished]


def collapsed_seeds(_):
    texts = [*import_examples.EXAMPLES.values(), OWN_EXPORT, AUSTIN_FULL, "\ufeffmain;work 10"]
    contents = [text.encode() for text in texts] + [gzip.compress(b"a;b 1\n", mtime=0)]
    contents += [b"P1;T1;a (a.py);L4 30\n", b"a;b 1.5\n"]
    for form in ("pprof", "speedscope"):
        export = run_pitviper("export", "-", "-f", form, input=OWN_EXPORT.encode(), text=False)
        contents.append(gzip.decompress(export.stdout) if form == "pprof" else export.stdout)
    return [bytes([command, 0, 0]) + content for content in contents for command in (2, 14)]


def rules_seeds(_):
    return [RULES.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]


def option_values_seeds(_):
    moments = ["2026-01-31T14:05:00.25Z", "2024-02-29 23:59:60-08:00", "-10m"]
    triggers = ["stall>200ms, gc>1s,gil_wait > 0.1s", "cpu>90%:10s,crash"]
    others = ["1h30m", "1.5GiB", "12,13 14", f"containerd://{SHOP_ID}", "[::1]:0"]
    return [text.encode() for text in moments + triggers + others]


def process_text_seeds(_):
    return [
        f"0::/kubepods.slice/kubepods-pod{POD_UID}.slice/crio-{SHOP_ID}.scope\n".encode(),
        b"2:cpu,cpuacct:/system.slice/a\\x2db@1.service\n1:name=systemd:/user@0.service/x\n",
        b"/usr/bin/python3 -uX dev -Wignore --x -m shop.web",
        b"env\0KEY=a b\0python\0-uc\0import os\0--token\0-x\0-p\x0080\0-u\0a:b\0sh\0-lc\0x.py",
        b"mysql -pa b --url=db://a:b@c:1/d?e a/b@c Basic a X-Key: {'a ghp_0123456789ab x://a:b",
        b"python -c from multiprocessing.spawn import x --password *** a1b2c3d4e5f6a7b8c9d0",
        b"shop-7c9f8d6b5d-x2k4q",
        b"ffff0010 T _stext\nffff0010 t start\t[mod]\nffff0080 T __pfx_f\nffff0090 D data\n",
    ]


def agent_input_seeds(_):
    return [
        struct.pack("=8sQQ", b"pvp-ctl1", 10**10, 10**9),
        b"pitviper-20260301T120000.000Z.pvp",
        b"incident-20260301T120000.250Z-gil_wait-7.pvp",
        b"http://user:pass%20word@localhost:1/base/?key=1",
        b"Bearer abc\r\n",
        b"Basic user:password",
    ]


def code_record_seeds(_):
    name, file = "größe".encode("latin-1"), "漢\udcff.py".encode("utf-16-le", "surrogatepass")
    tables = [b"\0\1\4\xff\xfe\2", b"\2\0\2\x80\xfe\1", b"\xd1\0\0\xe9\x45\1\xf8\x80\0\xf7\3\0\1\2"]
    for line_format, table in enumerate(tables):
        head = struct.pack("=IIQQQiI", 1, 0, 1, 1, 1, 10, line_format)
        sizes = struct.pack("=HBBHBBII", len(name), 1, 0, len(file), 2, 1, len(table), 0)
        yield head + sizes + name + file + table


def compile_library(path, *flags):
    # Without gaps between its segments, the file is also what a process would have in memory.
    layout = "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16"
    source = Path(__file__).with_name("seed_library.c")
    # An input that finds a fault is kept, and so must not name the checkout.
    flags = (*flags, f"-fdebug-prefix-map={ROOT}=/src")
    command = ["gcc", "-O1", "-shared", "-fPIC", "-nostdlib", layout, *flags, source, "-o", path]
    subprocess.run(command, check=True)
    return path.read_bytes()


def elf_image_seeds(scratch):
    return [compile_library(scratch / "lib.so", flag) for flag in ("-s", "-DOLD_RELEASE")]


def native_file_seeds(scratch):
    path, inner = scratch / "lib.so", scratch / "inner.xz"
    inner.write_bytes(lzma.compress(compile_library(path), preset=0))
    yield compile_library(path, "-g")
    compile_library(path, "-gdwarf-4", "-Wl,--build-id=none")
    changes = [f"--add-section=.gnu_debugdata={inner}", f"--add-gnu-debuglink={inner}"]
    subprocess.run(["objcopy", "--strip-all", "--keep-section=.debug*", *changes, path], check=True)
    yield path.read_bytes()


MAKERS = {
    "capture": capture_seeds,
    "capture_file": capture_file_seeds,
    "collapsed": collapsed_seeds,
    "rules": rules_seeds,
    "option_values": option_values_seeds,
    "process_text": process_text_seeds,
    "agent_input": agent_input_seeds,
    "code_record": code_record_seeds,
    "elf_image": elf_image_seeds,
    "native_file": native_file_seeds,
}


def save(folder, target, name, content):
    (folder / target).mkdir(parents=True, exist_ok=True)
    (folder / target / name).write_bytes(content)
    return folder / target / name


def write_seeds(folder, target):
    with tempfile.TemporaryDirectory() as scratch:
        contents = list(MAKERS[target](Path(scratch)))
    return [save(folder, target, str(i), content) for i, content in enumerate(contents)]


def record_memory(folder, python):
    """Returns the path of each target's seed."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            TOOLS / "record_memory",
            scratch,
            python.path,
            "-S",
            WORKLOADS / "every_await.py",
        ]
        subprocess.run(command, env=clean_env(), timeout=TIMEOUT_S, check=True)
        images = {target: Path(scratch, target).read_bytes() for target in MEMORY_TARGETS}
    return {target: save(folder, target, python.name, image) for target, image in images.items()}


def main(folder):
    for target in MAKERS:
        write_seeds(folder, target)
    for python in EVERY:
        try:
            record_memory(folder, python)
        except pytest.skip.Exception as missing:
            print(f"a seed {missing}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
