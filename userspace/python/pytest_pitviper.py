"""`pytest --pitviper` records the run, and prints the slowest tests with their causes.

It starts the same pytest command again under `pitviper record`, before any conftest.py is read. So
the tests run as they do without it, xdist's workers are followed, and pitviper can ask for sudo.
This is not a part of the pitviper package, since to import that installs a signal handler.
"""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import Generator, Sequence

import pytest

# Set in the recorded run, which has the same options.
IS_RECORDED_VARIABLE = "PITVIPER_RECORDS_PYTEST"
CAPTURE_MAGIC = b"\x89PVP\r\n\x1a\n"
STATUSES_WITHOUT_TESTS = (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.NO_TESTS_COLLECTED)
PITVIPER = [sys.executable, "-m", "pitviper"]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pitviper")
    group.addoption(
        "--pitviper",
        action="store_true",
        help="record the run, and print the slowest tests with their causes",
    )
    group.addoption(
        "--pitviper-output",
        metavar="FILE",
        default="pitviper-pytest.pvp",
        help="the capture that --pitviper writes (default: %(default)s)",
    )


def command_of_this_run() -> list[str]:
    """`python -m pytest` adds the current folder to sys.path, and `pytest` doesn't."""
    is_script = os.path.basename(sys.argv[0]) in ("pytest", "py.test")
    return [sys.executable, sys.argv[0]] if is_script else [sys.executable, "-m", "pytest"]


def is_capture(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(CAPTURE_MAGIC)) == CAPTURE_MAGIC


def check_output_path(path: Path) -> None:
    """pitviper would refuse these too, but with advice about options of its own."""
    if not os.access(path.parent, os.W_OK):
        fault = "its folder is missing, or can't be written"
    elif path.exists() and not (path.is_file() and is_capture(path)):
        fault = "it exists, and is not a capture"
    else:
        return
    raise pytest.UsageError(f"can't record to {path}: {fault}. Change --pitviper-output.")


def record(command: Sequence[str], path: Path) -> int:
    recorder = subprocess.Popen(
        [*PITVIPER, "record", "-o", str(path), "--", *command],
        env={**os.environ, IS_RECORDED_VARIABLE: "1"},
    )
    # Ctrl-C reaches the tests from the terminal, and they still get their report.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: recorder.send_signal(number))
    status = recorder.wait()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return status if status >= 0 else 128 - status


def print_slowest_tests(path: Path) -> None:
    """To pitviper each test is an endpoint. The rest of its report is mostly pytest's own work."""
    command = [*PITVIPER, "report", "--", str(path)]
    report = subprocess.run(command, stdout=subprocess.PIPE, check=False, encoding="utf-8").stdout
    for table in report.split("\n\n"):
        if table.split()[:4] == ["busy", "CPU", "endpoint", "mostly"]:
            print("\nSlowest tests", table.replace("endpoint", "test    ", 1), sep="\n")
    print(f"\nFor the functions and lines, run: pitviper report {shlex.quote(str(path))}")


def record_and_report(arguments: Sequence[str], path: Path) -> int:
    check_output_path(path)
    command = [*command_of_this_run(), *arguments]
    # pitviper keeps an earlier capture if the command fails, but failed tests are a good recording.
    earlier_path = path.with_name(f"{path.stem}.earlier-{os.getpid()}.pvp")
    had_earlier = path.exists()
    if had_earlier:
        path.rename(earlier_path)
    status = record(command, path)
    is_recorded = path.exists()
    if is_recorded and status not in STATUSES_WITHOUT_TESTS:
        earlier_path.unlink(missing_ok=True)
        print_slowest_tests(path)
    elif had_earlier:
        earlier_path.replace(path)
    else:
        path.unlink(missing_ok=True)
    if not is_recorded:
        raise pytest.UsageError(
            "pitviper could not record the tests: see its message above. If it lacks privileges, "
            "run pytest on a terminal, where it can ask for them, or run: "
            + shlex.join(["sudo", *command])
        )
    if status in STATUSES_WITHOUT_TESTS:
        print("pitviper: no test ran, so that recording was not kept.", file=sys.stderr)
    return status


@pytest.hookimpl(hookwrapper=True, tryfirst=True)  # type: ignore[misc]
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """As the outermost wrapper, it comes before pytest captures the standard streams."""
    options = early_config.known_args_namespace
    runs_tests = not (options.collectonly or options.help or options.version)
    if options.pitviper and runs_tests and IS_RECORDED_VARIABLE not in os.environ:
        arguments = [str(argument) for argument in early_config.invocation_params.args]
        sys.exit(record_and_report(arguments, Path(options.pitviper_output)))
    yield
