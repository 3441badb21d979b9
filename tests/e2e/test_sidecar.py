"""scripts/deploy/sidecar.yaml, run for real as containers, in a kubelet's order."""

import http.client
import re
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness.agent import status_of
from harness.capture import Capture
from harness.environment import DEBIAN, DEPLOY, PITVIPER, TIMEOUT_S, WORKLOADS
from harness.pod import Pod, bind
from harness.processes import Conversation, read_line, workload
from harness.progress import await_following, open_files
from harness.pyroscope import Pyroscope
from harness.root_folder import copy_with_libraries
from harness.scopes import only_child
from harness.unprivileged import NOBODY

pytestmark = [pytest.mark.untimed, pytest.mark.xdist_group("sidecar")]

MANIFEST = yaml.safe_load((DEPLOY / "sidecar.yaml").read_text())
LIBRARY = Path("/opt/only-in-the-application/libpython3.11.so.1.0")
STANDARD_LIBRARY = "/usr/lib/python3.11"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def start_pause(pod, root):
    (root / "bin").mkdir(parents=True)
    shutil.copy("/bin/busybox", root / "bin")
    return pod.start("pause", root, ["/bin/busybox", "cat"], stdin=subprocess.PIPE)


def start_application(pod, root):
    """Its libpython is at a path that neither the sidecar nor this machine has."""
    system_library = Path("/lib/x86_64-linux-gnu") / LIBRARY.name
    program = root.parent / "host"
    link = ["-fPIC", system_library, f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run(["cc", WORKLOADS / "embedder.c", "-o", program, *link], check=True)
    copy_with_libraries(program, root, "/bin/shop")
    (root / LIBRARY.parent.relative_to("/")).mkdir(parents=True)
    (root / system_library.relative_to("/")).rename(root / LIBRARY.relative_to("/"))
    command = ["/bin/shop", "/app/simple.py"]
    mounts = [bind(STANDARD_LIBRARY, STANDARD_LIBRARY), bind(WORKLOADS, "/app")]
    return pod.start("app", root, command, {"PYTHONHOME": "/usr"}, mounts, **PIPES)


def start_sidecar(pod, root, server):
    """Only the server's address and the frequency differ from the manifest.

    At the agent's 19 Hz, the application's 0.2 s of CPU time might get no sample.
    """
    copy_with_libraries(PITVIPER, root, "/usr/local/bin/pitviper")
    streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    env = {"PITVIPER_PUSH": server.url, "PITVIPER_FREQUENCY": "99"}
    return pod.start("pitviper", root, ["/usr/local/bin/pitviper"], env, **streams)


def status_of_page(port, path, host="127.0.0.1"):
    connection = http.client.HTTPConnection(host, port, timeout=TIMEOUT_S)
    with closing(connection):
        connection.request("GET", path)
        return connection.getresponse().status


@pytest.fixture(scope="module")
def run(bpf, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pod")
    pod = Pod(MANIFEST, folder, "market", {"token": "for-profiles", "push-auth": "for-pushes"})
    (port,) = (entry["containerPort"] for entry in pod.container("pitviper")["ports"])
    probe = pod.container("pitviper")["startupProbe"]["httpGet"]["path"]
    with (
        start_pause(pod, folder / "pause"),
        workload(DEBIAN, "simple") as outsider,
        pod.network() as inside,
        inside(Pyroscope).start() as server,
        start_sidecar(pod, folder / "sidecar", server) as sidecar,
    ):
        log = ""
        while "listening on" not in log:
            log += (line := read_line(sidecar.process.stderr))
            assert line, log
        assert inside(status_of_page, port, probe, "::1") == 200
        started_ns = time.time_ns()
        with start_application(pod, folder / "app") as app:
            conversation = Conversation(app.process)
            pid = conversation.receive()["pid"]
            await_following(sidecar.host_pid, pid)
            outsider.send()
            truth = conversation.go()
            outsider.receive()
            paths = ["/healthz", "/livez", "/debug/pprof/profile"]
            pages = [inside(status_of_page, port, path) for path in paths]
            capture = ["exec", sidecar.id, "/usr/local/bin/pitviper", "capture", "-o", "-"]
            history = subprocess.check_output([*sidecar.runc, *capture], timeout=TIMEOUT_S)
            (folder / "history.pvp").write_bytes(history)
            network_half = status_of(only_child(sidecar.host_pid))
            files = open_files(sidecar.host_pid)
            app.process.communicate(timeout=TIMEOUT_S)
        sidecar.process.terminate()
        log += sidecar.process.communicate(timeout=TIMEOUT_S)[1].decode()
        assert sidecar.process.returncode == 0, log
    return SimpleNamespace(
        capture=Capture(pod.volume("captures")),
        history=Capture(folder / "history.pvp"),
        pid=pid,
        started_ns=started_ns,
        container_id=app.id,
        truth=truth,
        server=server,
        pages=pages,
        network_half=network_half,
        open_files=files,
        log=log,
    )


def application(run):
    (process,) = (process for process in run.capture.report["processes"] if process["python"])
    return process


def test_the_application_shows_under_the_pods_pid_and_the_python_outside_does_not(run):
    stacks = run.capture.stacks("--thread", "worker")

    assert application(run)["pid"] == run.capture.thread("worker")["pid"] == run.pid
    assert {("compute", "spin"), ("rest", "<sleep>")} <= {stack.names[-2:] for stack in stacks}


def test_it_is_a_native_sidecar_that_sees_the_application_start(run):
    assert [each["restartPolicy"] for each in MANIFEST["spec"]["initContainers"]] == ["Always"]
    assert run.capture.report["start"] < run.started_ns


def test_no_other_program_from_outside_shows(run):
    others = [p["command"] for p in run.capture.report["processes"] if not p["python"]]

    # The process that becomes `pitviper capture` enters the pod under runc's name. The
    # application starts after the sidecar, and a sample may come before it is known as Python.
    assert [name for name in others if not re.match("pitviper|busybox|runc|shop", name)] == []


def test_its_library_is_read_through_its_own_mounts(run):
    """It could fall back on memory. But it keeps open a file in which it has found probes."""
    assert not LIBRARY.exists()
    assert application(run)["python"] == run.truth["version"]
    assert LIBRARY in run.open_files


def test_capture_in_the_sidecar_needs_no_option(run):
    assert run.history.thread("worker")["pid"] == run.pid


def test_its_labels(run):
    expected = {"container": run.container_id, "pod": "shop", "namespace": "market"}

    assert application(run)["labels"].items() >= {**expected, "service": "shop"}.items()


def test_the_network_half_is_unprivileged_and_uses_the_secrets(run):
    assert run.network_half["Uid"] == [str(NOBODY)] * 4
    assert {headers["Authorization"] for headers in run.server.headers} == {"Bearer for-pushes"}
    assert "shop" in {pushed.labels["service_name"] for pushed in run.server.accepted}
    assert run.pages == [200, 200, 401]
    assert "warning" not in run.log
