"""A Python that was seen before is followed from its exec, however soon it ends."""

import os
import shutil
import signal
from contextlib import ExitStack, contextmanager

import pytest
from pytest import approx

from harness.agent import Agent, captures
from harness.binaries import build_embedder, home, shared_library
from harness.capture import seconds
from harness.environment import CONDA_314, DEBIAN, PITVIPER, Python, on
from harness.processes import workload_command
from harness.scopes import Namespace, only_child, own_cgroup, stopped

pytestmark = pytest.mark.usefixtures("bpf")

# A sleep this short may be over before its thread has left the CPU, if the hypervisor holds it up.
NAP = """import resource, time
def nap(): time.sleep(0.002)
def blocks(): return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
before = blocks()
while blocks() == before: nap()
"""
JOB_COUNT = 5


@contextmanager
def stopped_agent(namespace, folder, *scope):
    """It has seen what runs already, and then looks at nothing until the block ends."""
    with Agent(*scope, "--dir", folder, program=[*namespace.enter, PITVIPER]) as agent:
        with stopped(agent.pid):
            yield
        os.kill(only_child(agent.pid), signal.SIGTERM)
        agent.wait()


def run_jobs(namespace, program, folder, before=""):
    (folder / "job.py").write_text(NAP)
    namespace.run(f"""{before}
        for i in $(seq {JOB_COUNT}); do
            OTEL_SERVICE_NAME=job {program} -S {folder}/job.py $i --token hunter2
        done
    """)


def assert_jobs_are_whole(capture, python):
    jobs = capture.view("--where", "service=job")["processes"]
    sleeps = capture.stacks("--where", "service=job", "--state", "sleep")

    assert [job["command"].split()[-3:] for job in sorted(jobs, key=lambda job: job["pid"])] == [
        [str(number + 1), "--token", "***"] for number in range(JOB_COUNT)
    ]
    assert all(job["python"].startswith(python.version.rstrip("t")) for job in jobs)
    # One that blocked only as its time was up has a wake-up there, and no time asleep.
    for job in jobs:
        assert any(stack.has("nap") for stack in capture.stacks("--pid", job["pid"]))
    assert sleeps and all(stack.has("nap") for stack in sleeps)


@pytest.mark.untimed
@on([Python("3.8"), DEBIAN, CONDA_314, Python("3.14t")])
def test_jobs_that_end_before_the_agent_looks_have_their_stacks_and_labels(tmp_path, python):
    with (
        Namespace() as namespace,
        namespace.start(workload_command(python, "simple")),
        stopped_agent(namespace, tmp_path / "out", "--all"),
    ):
        run_jobs(namespace, python.path, tmp_path)

    assert_jobs_are_whole(captures(tmp_path / "out"), python)


@pytest.mark.untimed
@pytest.mark.parametrize(
    "linking", [["-fPIC", "-pie"], ["-fno-pie", "-no-pie"]], ids=["pie", "copied"]
)
@on([DEBIAN, CONDA_314])
def test_so_do_those_of_a_program_that_links_to_libpython(tmp_path, python, linking):
    library = shared_library(python)
    host = build_embedder(tmp_path, *linking, library, f"-Wl,-rpath,{library.parent}")
    with (
        Namespace() as namespace,
        namespace.start([host, *workload_command(python, "simple")[1:]], env=home(python)),
        stopped_agent(namespace, tmp_path / "out", "--all"),
    ):
        run_jobs(namespace, host, tmp_path, f"export PYTHONHOME={python.prefix}")

    assert_jobs_are_whole(captures(tmp_path / "out"), python)


@pytest.mark.untimed
def test_a_known_program_with_another_libpython_is_not_read_by_the_first_ones_layout(tmp_path):
    first, other = CONDA_314, Python("3.13")
    library = shutil.copy(shared_library(first), tmp_path)
    host = build_embedder(tmp_path, "-fPIC", library, f"-Wl,-rpath,{tmp_path}")
    command = [host, *workload_command(first, "simple")[1:]]
    with (
        Namespace() as namespace,
        namespace.start(command, env=home(first)),
        namespace.record(tmp_path / "a.pvp", "--all", "-F", 999) as recording,
    ):
        os.unlink(library)
        os.symlink(shared_library(other), library)
        with namespace.start(command, env=home(other)) as second:
            recording.await_following(second.ready["pid"])
            second.go()
            capture = recording.stop()
    (process,) = capture.view("--pid", second.ready["pid"])["processes"]

    assert process["python"].startswith(other.version)
    assert any(stack.has("compute") for stack in capture.stacks("--pid", process["pid"]))


@pytest.mark.untimed
def test_of_a_cgroup_only_its_own_jobs_are_followed(tmp_path):
    with (
        own_cgroup() as cgroup,
        Namespace() as namespace,
        namespace.start(workload_command(DEBIAN, "simple"), cgroup=cgroup),
        stopped_agent(namespace, tmp_path / "out", "--cgroup", cgroup),
    ):
        run_jobs(namespace, DEBIAN.path, tmp_path)
        run_jobs(namespace, DEBIAN.path, tmp_path, f"echo 0 > {cgroup}/cgroup.procs")

    assert_jobs_are_whole(captures(tmp_path / "out"), DEBIAN)


@pytest.mark.untimed
def test_a_cgroups_time_before_a_process_is_followed_is_counted_if_it_is_python(tmp_path):
    spin = """import os, time
while time.thread_time() < 0.3: pass
print('{"pid": %d}' % os.getpid(), flush=True)
input()"""
    with (
        own_cgroup() as cgroup,
        Namespace() as namespace,
        namespace.record(tmp_path / "a.pvp", "--cgroup", cgroup, "-F", 999) as recording,
        ExitStack() as stack,
    ):
        with stopped(recording.pid):
            namespace.run(f"echo 0 > {cgroup}/cgroup.procs; head -c 20M /dev/zero | sha256sum")
            stack.enter_context(namespace.start([DEBIAN.path, "-c", spin]))
            inside = stack.enter_context(namespace.start([DEBIAN.path, "-c", spin], cgroup=cgroup))
        recording.await_following(inside.ready["pid"])
        capture = recording.stop()
    on_cpu = capture.stacks("--clock", "cpu")

    assert {process["command"].split()[0] for process in capture.report["processes"]} == {
        DEBIAN.path.name,
        str(DEBIAN.path),
    }
    # 4.5 standard errors of 300 samples.
    assert seconds(on_cpu) == approx(0.3, rel=0.26)
