import os
import signal
from collections import defaultdict

import pytest

# Before the first import, so that a failed check in the harness shows its figures.
pytest.register_assert_rewrite("harness")

from harness.browser import start_browser  # noqa: E402
from harness.environment import IS_FULL, require  # noqa: E402

# Their tests need a CPU when they ask for one, but don't mind who has it otherwise.
ROUGHLY_TIMED = {
    *("binaries", "frames", "gevent", "import_uses", "names", "process_shapes", "record_command"),
    *("record_errors", "scopes", "sudo", "top", "top_snapshots", "top_terminal", "trace_attach"),
    *("trace_children", "trace_counts", "trace_disturbances", "trace_module", "part_file"),
}
# Each is much like one that stays: 3.9, Debian's 3.11, 3.13, 3.14t or 3.15.
SIMILAR_PYTHONS = {"3.8", "3.10", "3.11", "3.12", "3.13t", "3.14"}
MANY_PYTHONS = 9


def pytest_configure():
    """nohup and a shell's & leave signals ignored. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def bpf():
    require(os.geteuid() == 0, "root, to load BPF programs")
    require(os.path.exists("/sys/kernel/btf/vmlinux"), "a kernel with BTF")


@pytest.fixture(scope="session")
def ptrace():
    require(os.geteuid() == 0, "root, for ptrace rights")


@pytest.fixture(scope="session")
def shared_browser():
    with start_browser() as started:
        yield started


@pytest.fixture
def browser(shared_browser):
    shared_browser.reset()
    yield shared_browser
    assert (shared_browser.take_errors(), shared_browser.take_requests()) == ([], [])


def python_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return str(parameters["feed"].python if "feed" in parameters else parameters.get("python"))


def leave_out_similar_pythons(config, items):
    """Only from tests that run on nearly all, and that don't ask to keep them."""
    pythons_by_test = defaultdict(set)
    for item in items:
        pythons_by_test[item.function].add(python_of(item))
    left_out = {
        item
        for item in items
        if not item.get_closest_marker("every_python")
        and len(pythons_by_test[item.function]) >= MANY_PYTHONS
        and python_of(item) in SIMILAR_PYTHONS
    }
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """scripts/test runs several tests at a time only where no time is measured."""
    # The marked ones are long, and so must start first.
    items.sort(key=lambda item: not item.get_closest_marker("untimed"))
    for item in items:
        if "bpf" not in item.fixturenames and item.path.parent.name != "vm":
            item.add_marker("untimed")
        is_timed = not item.get_closest_marker("untimed")
        if is_timed and item.path.stem.removeprefix("test_") in ROUGHLY_TIMED:
            item.add_marker("rough")
    if not IS_FULL and not config.option.keyword:
        leave_out_similar_pythons(config, items)
