import os
import signal
import zlib
from collections import defaultdict

import pytest

# Before the first import, so that a failed check in the harness shows its figures.
pytest.register_assert_rewrite("harness")

from harness.browser import start_browser  # noqa: E402
from harness.environment import IS_FULL, ONLY_PYTHON, Python, require  # noqa: E402
from harness.firefox import start_firefox  # noqa: E402

# The hook, and a code object's identity, work one way before this version and another from it.
NEW_MINOR = 12
# Of a test that starts a target or a browser.
UNTIMED_CASES_MAX, TIMED_CASES_MAX = 3, 1


def pytest_configure():
    """nohup and a shell's & leave signals ignored. Children inherit that, but not a handler."""
    # perf record leaves one blocked.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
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
    start = start_firefox if os.environ.get("PITVIPER_BROWSER") == "firefox" else start_browser
    with start() as started:
        yield started


@pytest.fixture
def browser(shared_browser):
    shared_browser.reset()
    yield shared_browser
    assert (shared_browser.take_errors(), shared_browser.take_requests()) == ([], [])


def python_of(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else []
    parts = [part for value in values for part in (value if type(value) is tuple else [value])]
    pythons = [getattr(part, "python", part) for part in parts]
    return next((python for python in pythons if isinstance(python, Python)), None)


def choose_cases(cases):
    """Of one test. Their names decide, so that the tests spread over all interpreters."""
    is_untimed = cases[0].get_closest_marker("untimed")
    is_slow = {"bpf", "ptrace", "browser"} & set(cases[0].fixturenames)
    kinds = {item.name.replace(str(python_of(item)), "") for item in cases}
    chosen = {}
    for item in sorted(cases, key=lambda item: zlib.crc32(item.name.encode())):
        python = python_of(item)
        is_new = python and is_untimed and len(kinds) == 1 and python.minor >= NEW_MINOR
        chosen.setdefault((item.name.replace(str(python), ""), bool(is_new)), item)
    limit = (UNTIMED_CASES_MAX if is_untimed else TIMED_CASES_MAX) if is_slow else None
    return list(chosen.values())[:limit]


def leave_out_of_short_run(config, items):
    cases_by_test = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("full_only"):
            cases_by_test[item.function].append(item)
    kept = {
        item
        for cases in cases_by_test.values()
        for item in (cases if cases[0].get_closest_marker("every_python") else choose_cases(cases))
    }
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """The full run has several tests go at a time only where no time is measured."""
    # The marked ones are long, and so must start first.
    items.sort(key=lambda item: [not item.get_closest_marker(m) for m in ("longest", "untimed")])
    for item in items:
        if "bpf" not in item.fixturenames and item.path.parent.name != "vm":
            item.add_marker("untimed")
    if ONLY_PYTHON.name:
        items[:] = [item for item in items if python_of(item) == ONLY_PYTHON]
    elif not IS_FULL and not config.option.keyword:
        leave_out_of_short_run(config, items)
