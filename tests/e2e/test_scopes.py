"""--all, --cgroup and --container, always inside a PID namespace of the test's own."""

import json
import os
import struct
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.agent import status_of
from harness.capture import Capture, seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, SANITIZED, WORKLOADS, Python
from harness.processes import until, workload, workload_command
from harness.scopes import Namespace, cgroup_mount, only_child, own_cgroup
from harness.timing import IS_ALONE, about

pytestmark = pytest.mark.usefixtures("bpf")

SHT_DYNSYM = 11
CONTAINER_ID = "5f1d" * 16
POD_UID = "0a1b2c3d-1111-2222-3333-444455556666"
POD_SLICE = f"kubepods-besteffort-pod{POD_UID.replace('-', '_')}.slice"


@pytest.fixture
def cgroup():
    with own_cgroup() as folder:
        yield folder


@pytest.fixture
def namespace(cgroup):
    with Namespace() as made:
        yield made


def simple(python=DEBIAN):
    return workload_command(python, "simple")


def pythons(capture):
    return {process["pid"]: process for process in capture.report["processes"] if process["python"]}


def computed_seconds(capture, pid):
    return seconds(s for s in capture.stacks("--pid", pid, "--clock", "cpu") if s.has("compute"))


def let_it_catch_up(recording, *pids):
    """Alone, the recorder must find a new Python in time. Beside other tests it may get no CPU."""
    if not IS_ALONE:
        for pid in pids:
            recording.await_following(pid)


def test_all_finds_each_python_as_it_starts_and_none_outside(tmp_path, namespace):
    nested = ["unshare", "--pid", "--fork", "--mount-proc"]
    with ExitStack() as stack:
        outside = stack.enter_context(workload(DEBIAN, "finalizers"))
        early = stack.enter_context(namespace.start(simple(Python("3.8"))))
        recording = stack.enter_context(
            namespace.record(tmp_path / "a.pvp", "--all", "-F", 999, program=SANITIZED)
        )
        late = stack.enter_context(namespace.start(simple(Python("3.14t"))))
        inner = stack.enter_context(namespace.start([*nested, *simple()]))
        inner_pid = status_of(only_child(only_child(inner.pid)))["NSpid"][-2]
        let_it_catch_up(recording, late.ready["pid"], inner_pid)
        outside.send()
        versions = {target.go()["version"] for target in (early, late, inner)}
        outside.receive()
        capture = recording.stop()
    found = pythons(capture)

    assert {process["python"].rstrip("t") for process in found.values()} == versions
    assert len(found) == 3 and inner.ready["pid"] == 1 and 1 not in found
    assert {early.ready["pid"], late.ready["pid"]} < set(found)
    for pid in found:
        assert computed_seconds(capture, pid) == about(0.2, rel=0.1)
    if IS_ALONE:
        assert seconds(s for s in capture.stacks() if s.frames[0].startswith("[python")) < 0.1
    assert "finalizers" not in json.dumps(capture.report)


def test_other_programs_cpu_is_under_their_names(tmp_path, namespace, cgroup):
    script = "timeout 0.5 sha256sum /dev/zero; times"
    with (
        namespace.start(simple()),
        namespace.record(tmp_path / "a.pvp", "--all", "-F", 999) as recording,
    ):
        join = f"echo 0 > {cgroup}/cgroup.procs; "
        command = [*map(str, namespace.enter), "sh", "-c", join + script]
        user, system = subprocess.check_output(command, text=True).split()[2:]
        capture = recording.stop()
    truth = sum(float(time.removeprefix("0m").rstrip("s")) for time in (user, system))
    (program,) = (p for p in capture.report["processes"] if p["command"] == "sha256sum")

    assert capture.function("[sha256sum]")["self"] / 1e9 == about(truth, abs=0.04)
    assert program["labels"]["cgroup"] == f"/{cgroup.name}"
    assert "programs" in capture.report["estimated"]


def test_a_library_that_is_loaded_later_and_a_python_that_is_refused(tmp_path, namespace):
    library = CONDA_314.prefix / "lib" / "libpython3.14.so.1.0"
    host = tmp_path / "host"
    subprocess.run(
        ["cc", WORKLOADS / "embedder.c", "-o", host, f'-DLIBRARY="{library}"'], check=True
    )
    old = [Python("3.7").path, "-c", "print('{}', flush=True); input()"]
    environment = {"PYTHONHOME": str(CONDA_314.prefix)}
    with (
        namespace.start([host, WORKLOADS / "simple.py"], env=environment) as late,
        namespace.start(old),
        namespace.record(tmp_path / "a.pvp", "--all", "-F", 999) as recording,
    ):
        pid = late.go()["pid"]
        recording.await_following(pid)
        late.go()
        capture = recording.stop()

    assert computed_seconds(capture, pid) == about(0.2, rel=0.1)
    assert "runs CPython 3.7" in recording.messages
    assert any("runs CPython 3.7" in note for note in capture.report["notes"])


def test_a_pid_that_is_used_again_is_another_process(tmp_path, namespace):
    with namespace.record(tmp_path / "a.pvp", "--all", "-F", 999) as recording:
        for python in (DEBIAN, CONDA_314):
            # The setting is the namespace's own.
            namespace.run("echo 499 > /proc/sys/kernel/ns_last_pid")
            with namespace.start(simple(python), env={"OTEL_SERVICE_NAME": python.name}) as target:
                assert target.ready["pid"] == 500
                let_it_catch_up(recording, 500)
                target.go()
                target.process.stdin.close()
                target.process.wait()
        capture = recording.stop()

    for python in (DEBIAN, CONDA_314):
        where = ("--where", f"service={python.name}")
        (process,) = capture.view(*where)["processes"]
        computed = seconds(s for s in capture.stacks(*where, "--clock", "cpu") if s.has("compute"))

        assert (process["pid"], process["python"][:4]) == (500, python.version)
        assert computed == about(0.2, rel=0.1)


@pytest.mark.parametrize("version", [2, 1])
def test_a_cgroup_has_those_under_it_and_those_that_join_until_they_leave(tmp_path, version):
    if version == 1 and not cgroup_mount(1):
        pytest.skip("needs systemd's hierarchy of version 1")
    with own_cgroup(version) as root, Namespace() as namespace, ExitStack() as stack:
        app, sibling = root / "app.service", root / "app.service2"
        (app / "worker").mkdir(parents=True)
        sibling.mkdir()
        member, leaver, joiner, stranger = (
            stack.enter_context(namespace.start(simple(), cgroup=folder))
            for folder in (app / "worker", app, sibling, sibling)
        )
        pids = [target.ready["pid"] for target in (member, leaver, joiner)]
        recording = stack.enter_context(
            namespace.record(tmp_path / "a.pvp", "--cgroup", app, "-F", 999)
        )
        # The scan that finds the second move has found the first.
        (sibling / "cgroup.procs").write_text(str(only_child(leaver.pid)))
        (app / "cgroup.procs").write_text(str(only_child(joiner.pid)))
        recording.await_following(pids[2])
        for target in (member, joiner, stranger, leaver):
            target.go()
        capture = recording.stop()
    found = pythons(capture)

    assert {process["pid"] for process in capture.report["processes"]} == set(pids)
    assert [computed_seconds(capture, pid) for pid in pids] == [
        about(time_s, rel=0.1) for time_s in (0.2, 0, 0.2)
    ]
    assert found[pids[0]]["labels"]["cgroup"] == f"/{root.name}/app.service/worker"
    assert {found[pid]["labels"]["service"] for pid in pids[1:]} == {"app"}


@pytest.mark.untimed
def test_a_container_and_its_pod_in_record_dump_and_top(tmp_path, namespace, cgroup):
    folder = cgroup / POD_SLICE / f"cri-containerd-{CONTAINER_ID}.scope"
    folder.mkdir(parents=True)
    namespace.run(
        f"mount -t tmpfs none /var/log; mkdir -p /var/log/pods/shop_cart-7d4b9c8f6d-x2lqz_{POD_UID}"
    )
    target = ("--container", f"containerd://{CONTAINER_ID[:12]}")
    with (
        namespace.start(simple(), cgroup=folder, env={"POD_NAME": "a lie"}) as inside,
        namespace.start(simple()) as outside,
    ):
        namespace.run_pitviper("record", *target, "-d", "100ms", "-o", tmp_path / "a.pvp")
        dumped = json.loads(namespace.run_pitviper("dump", *target, "--json").stdout)["processes"]
        everything = json.loads(namespace.run_pitviper("dump", "--all", "--json").stdout)[
            "processes"
        ]
        top = namespace.run_pitviper("top", "--cgroup", f"/{cgroup.name}", "-d", "100ms").stdout
    (process,) = Capture(tmp_path / "a.pvp").report["processes"]

    assert process["pid"] == inside.ready["pid"]
    assert process["labels"] == {
        "cgroup": f"/{cgroup.name}/{POD_SLICE}/{folder.name}",
        "container": CONTAINER_ID,
        "pod": "cart-7d4b9c8f6d-x2lqz",
        "pod_uid": POD_UID,
        "namespace": "shop",
        "service": "cart",
    }
    assert [process["pid"] for process in dumped] == [inside.ready["pid"]]
    assert {process["pid"] for process in everything} == {inside.ready["pid"], outside.ready["pid"]}
    assert ": 1 process, " in top and "simple.py:<module>" in top


@pytest.mark.untimed
@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("printf 'shop\\r\\n' > namespace", "shop"),
        ("echo theirs > /run/secret; ln -s /run/secret namespace", "theirs"),
        ("echo theirs > /run/secret; ln -s ../../../../../../../run/secret namespace", "theirs"),
        ("ln -s /proc/1/root/run/secret namespace", None),
        ("mkfifo namespace", None),
    ],
    ids=["file", "link", "climbing link", "link through proc", "pipe"],
)
def test_a_pods_own_files_are_read_inside_its_root(tmp_path, namespace, setup, expected):
    account = "/run/secrets/kubernetes.io/serviceaccount"
    script = f'mount -t tmpfs none /run; mkdir -p {account}; cd {account}; {setup}; exec "$@"'
    environment = {"KUBERNETES_SERVICE_HOST": "10.0.0.1", "HOSTNAME": b"web\xff\x1b-0"}
    namespace.run("mount -t tmpfs none /run; echo ours > /run/secret")
    with namespace.start(
        ["unshare", "--mount", "sh", "-ec", script, "sh", *simple()], env=environment
    ):
        namespace.run_pitviper("record", "--all", "-d", "10ms", "-o", tmp_path / "a.pvp")
    (process,) = pythons(Capture(tmp_path / "a.pvp")).values()

    assert process["labels"].get("namespace") == expected
    assert process["labels"]["service"] == "web\\xff\x1b"


@pytest.mark.untimed
def test_errors(tmp_path, namespace):
    def refusal(*arguments, status=1):
        return namespace.run_pitviper(*arguments, status=status).stderr

    record = ("record", "-d", "10ms", "-o", tmp_path / "a.pvp")

    assert "there is no cgroup /nowhere" in refusal(*record, "--cgroup", "/nowhere")
    assert "there is no cgroup /usr" in refusal("dump", "--cgroup", "/usr")
    assert "no process is in the container" in refusal(*record, "--container", CONTAINER_ID)
    assert "12 to 64 hex digits" in refusal(*record, "--container", "web", status=2)
    assert "only one of" in refusal(*record, "--all", "-p", 1, status=2)
    assert "none of the 1 processes there is Python" in refusal("dump", "--all")
    assert not (tmp_path / "a.pvp").exists()
    assert "no Python that pitviper can read was seen" in refusal(*record, "--all")


def test_a_program_that_moves_takes_neither_time_nor_a_service_from_those_that_stay(
    tmp_path, namespace, cgroup
):
    stay, away = cgroup / "db.service", cgroup / "away.service"
    stay.mkdir()
    away.mkdir()
    with (
        namespace.start(simple()),
        namespace.record(tmp_path / "a.pvp", "--all", "-F", 999) as recording,
    ):
        # The program hashes enough to be sampled. It then waits for more and outlasts the
        # recording, so that its variables can be read.
        namespace.run(f"""
            echo 0 > {stay}/cgroup.procs
            sh -c 'echo 0 > {away}/cgroup.procs; sleep 0.1; :'
            (head -c 50M /dev/zero; touch {tmp_path}/hashed; exec sleep 600) |
                OTEL_SERVICE_NAME=own sha256sum &
        """)
        until((tmp_path / "hashed").exists)
        capture = recording.stop()
    (program,) = (p for p in capture.report["processes"] if p["command"] == "sha256sum")

    assert program["labels"] == {"cgroup": f"/{cgroup.name}/db.service", "service": "db"}


@pytest.mark.untimed
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_multiprocessings_workers_belong_to_their_scripts_service(tmp_path, namespace, method):
    script = tmp_path / "shop.py"
    script.write_text(f"""import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(pool.apply(dict), flush=True)
        input()
""")
    with namespace.start([DEBIAN.path, script]):
        namespace.run_pitviper("record", "--all", "-d", "10ms", "-o", tmp_path / "a.pvp")
    services = [p["labels"]["service"] for p in pythons(Capture(tmp_path / "a.pvp")).values()]

    assert len(services) >= 3 and set(services) == {"shop"}


@pytest.mark.untimed
def test_every_spelling_of_a_scope_finds_the_process(namespace, cgroup):
    outer = cgroup / f"docker-{CONTAINER_ID}.scope"
    inner = outer / f"docker-{'9e' * 32}.scope"
    inner.mkdir(parents=True)
    with namespace.start(simple(), cgroup=inner) as target:
        for scope in (
            f"--container {CONTAINER_ID}",
            f"--container {'9e' * 6}",
            f"--cgroup /{cgroup.name}//{outer.name}/./none/../",
            f"--cgroup {cgroup.name}",
            f"--cgroup ./{inner.name}",
            "--cgroup .",
        ):
            namespace.run(
                f"cd {outer}; {PITVIPER} dump {scope} | grep '^PID {target.ready['pid']} '"
            )
        namespace.run(f"cd /usr; {PITVIPER} dump --cgroup . 2>&1 | grep 'there is no cgroup'")


@pytest.mark.untimed
def test_a_targets_lease_on_its_own_file_is_not_waited_for(tmp_path, namespace):
    account = "/run/secrets/kubernetes.io/serviceaccount"
    holder = f"""
import fcntl, signal
signal.signal(signal.SIGIO, signal.SIG_IGN)
file = open("{account}/namespace", "r+")
fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
print("{{}}", flush=True)
input()
"""
    namespace.run(f"mount -t tmpfs none /run; mkdir -p {account}; echo shop > {account}/namespace")
    with namespace.start([DEBIAN.path, "-c", holder], env={"KUBERNETES_SERVICE_HOST": "a"}):
        namespace.run_pitviper("record", "--all", "-d", "10ms", "-o", tmp_path / "a.pvp")
    (process,) = pythons(Capture(tmp_path / "a.pvp")).values()

    # To wait would have broken the lease, and given the label.
    assert "namespace" not in process["labels"]


@pytest.mark.untimed
def test_a_file_that_claims_huge_symbols_is_not_read(tmp_path, namespace):
    claimed_bytes = 1 << 30
    image = bytearray(Path("/bin/sh").read_bytes())
    (headers_at,), (count,) = struct.unpack_from("Q", image, 40), struct.unpack_from("H", image, 60)
    (symbols_at,) = (
        at
        for at in range(headers_at, headers_at + 64 * count, 64)
        if struct.unpack_from("I", image, at + 4) == (SHT_DYNSYM,)
    )
    struct.pack_into("Q", image, symbols_at + 32, claimed_bytes // 24 * 24)
    program = tmp_path / "sparse"
    program.write_bytes(image)
    os.truncate(program, 2 * claimed_bytes)
    program.chmod(0o755)
    with (
        namespace.start(simple()),
        namespace.start([program, "-c", "echo {}; read line"]),
        namespace.record(tmp_path / "a.pvp", "--all") as recording,
    ):
        peak_kib = int(status_of(only_child(recording.pid))["VmHWM"][0])
        recording.stop()

    assert peak_kib * 1024 < claimed_bytes / 4
