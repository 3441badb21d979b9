"""The labels and file names of live services stay their own."""

from pathlib import Path

import pytest

from harness.agent import ANY_PORT, Agent
from harness.capture import Capture, run_pitviper
from harness.environment import DEBIAN, DEPS, WORKLOADS, Python
from harness.frameworks import program
from harness.processes import Target, workload, workload_command
from harness.scopes import Namespace

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.untimed]

RETITLED = WORKLOADS / "retitled.py"
IN_POD = {"POD_NAME": "shop-7d4b9c8f6d-x2lqz", "POD_NAMESPACE": "market"}


def labels_of(folder, target):
    run_pitviper("record", "-p", target.pid, "-d", "50ms", "-o", folder / "a.pvp")
    (process,) = Capture(folder / "a.pvp").report["processes"]
    return process["labels"]


def test_a_title_hides_neither_the_pod_nor_the_service(tmp_path):
    with Target([program("python"), RETITLED], env=IN_POD) as target:
        assert b"POD_NAME" not in Path(f"/proc/{target.pid}/environ").read_bytes()
        labels = labels_of(tmp_path, target)

    assert [labels[name] for name in ("pod", "namespace", "service")] == [*IN_POD.values(), "shop"]


@pytest.mark.parametrize("is_old", [True, False], ids=["sys.argv", "sys.orig_argv"])
def test_a_process_with_a_title_is_named_as_it_was_without(tmp_path, is_old):
    python = Python("3.8").path if is_old else program("python")
    env = {"PYTHONPATH": str(DEPS / "setproctitle/site-packages")} if is_old else {}
    with Target([python, RETITLED], env=env) as target:
        with_title = labels_of(tmp_path, target)["service"]
    with workload(DEBIAN, "parked") as target:
        without = labels_of(tmp_path, target)["service"]

    # Where the tests run in a systemd unit, both have its name.
    assert with_title == without.replace("parked", "retitled")


def test_resource_attributes_are_decoded(tmp_path):
    env = {"OTEL_RESOURCE_ATTRIBUTES": "my.service.name=no,bare, service.name = caf%C3%A9%2C%20a+b"}
    with workload(DEBIAN, "parked", env=env) as target:
        assert labels_of(tmp_path, target)["service"] == "café, a+b"


def test_metrics_keep_a_service_of_two_namespaces_apart():
    with (
        workload(DEBIAN, "parked", env=IN_POD) as first,
        workload(DEBIAN, "parked", env={**IN_POD, "POD_NAMESPACE": "trial"}) as second,
        Agent(
            "-p", f"{first.pid},{second.pid}", "--listen", ANY_PORT, "--interval", "100ms"
        ) as agent,
    ):
        metrics = agent.await_growth("intervals_total")
        agent.stop()

    metrics.check_with_promtool()
    for name in ("thread_seconds_total", "resident_bytes"):
        assert {(has["service"], has["namespace"]) for has, _ in metrics.find(name)} == {
            ("shop", "market"),
            ("shop", "trial"),
        }


def test_one_services_path_shortens_no_file_of_another(tmp_path):
    (tmp_path / "shop").mkdir()
    for name in ("views", "tool"):
        (tmp_path / "shop" / f"{name}.py").write_text("def wait(call): call()\n")

    def start(service, folder, module):
        command = workload_command(DEBIAN, "own_path", folder, module)
        return namespace.start(command, env={"OTEL_SERVICE_NAME": service})

    with (
        Namespace() as namespace,
        start("shop", tmp_path, "shop.views"),
        start("tool", tmp_path / "shop", "tool"),
    ):
        namespace.run_pitviper("record", "--all", "-d", "100ms", "-o", tmp_path / "a.pvp")

    functions = Capture(tmp_path / "a.pvp").report["functions"]
    assert {f["short_file"] for f in functions if f["name"] == "wait"} == {
        "shop/views.py",
        "tool.py",
    }
