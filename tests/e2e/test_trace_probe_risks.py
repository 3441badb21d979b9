"""CPython's function probes can harm a target, so they are taken only on request, and with care."""

import os
import re

import pytest

from harness.capture import run_pitviper
from harness.environment import DEBIAN, DEBIAN_39, on
from harness.processes import Target, workload
from harness.tracing import USDT_FEEDS, attach, by, refusal, trace_command

pytestmark = pytest.mark.usefixtures("bpf")

READY = "print('{}', flush=True); input()\n"
LATIN_1 = "os.fsdecode(b'caf\\xe9/conf.py')"
# None of these is in a module, and the last two have no function.
STRAY_CODE = {
    "function": f"exec(compile('def setting(): return 1', {LATIN_1}, 'exec'))",
    "compiled": f"code = compile('1', {LATIN_1}, 'eval')",
    "named": f"code = compile('1', 'a.py', 'eval').replace(co_name={LATIN_1})",
}


def unencodable_folder(folder):
    inner = folder / os.fsdecode(b"caf\xe9")
    inner.mkdir()
    (inner / "menu.py").write_text("def order():\n    pass\n")
    return inner


def extend_path(folder):
    return f"import sys; sys.path.append({str(unencodable_folder(folder))!a}); "


@on([DEBIAN_39, DEBIAN])
@pytest.mark.untimed
def test_auto_leaves_the_probes_alone_and_says_what_they_would_cost(tmp_path, python):
    program = f"import os; {STRAY_CODE['function']}; {READY}print(setting())"
    with Target([python.path, "-c", program]) as target:
        message = refusal(tmp_path, target)

        assert target.go() == 1
    assert f"pitviper record -p {target.pid}" in message
    assert re.search("'--via usdt' would .* slower, and kill it", message)


@by(USDT_FEEDS)
@pytest.mark.parametrize("kind", STRAY_CODE)
@pytest.mark.untimed
def test_the_probes_keep_away_from_code_whose_names_are_not_utf8(tmp_path, feed, kind):
    with Target([feed.python.path, "-c", f"import os; {STRAY_CODE[kind]}; {READY}"]) as target:
        assert r"has loaded caf\xe9/conf.py, whose name isn't UTF-8" in refusal(
            tmp_path, target, "--via", "usdt"
        )


@by(USDT_FEEDS)
@pytest.mark.untimed
def test_such_code_is_no_obstacle_once_it_is_freed(tmp_path, feed):
    program = f"import os; name = {LATIN_1}; compile('1', name, 'eval'); {READY}"
    with (
        Target([feed.python.path, "-c", program]) as target,
        attach(tmp_path, target, "--via", "usdt") as tracing,
    ):
        assert tracing.stop().report["kind"] == "traced"


@pytest.mark.parametrize(
    ("more", "words"),
    [("import menu; ", r"has loaded .*caf\\xe9/menu.py"), ("", r"may load code from .*caf\\xe9,")],
)
@pytest.mark.untimed
def test_the_probes_keep_away_from_such_a_folder_on_the_path(tmp_path, more, words):
    with Target([DEBIAN.path, "-c", extend_path(tmp_path) + more + READY]) as target:
        assert re.search(words, refusal(tmp_path, target, "--via", "usdt"))


@pytest.mark.untimed
def test_a_command_in_such_a_folder_is_not_started_under_the_probes(tmp_path):
    folder = unencodable_folder(tmp_path)
    (folder / "menu.py").write_text("print('ran')")
    for script, directory in [("menu.py", folder), (folder / "menu.py", tmp_path)]:
        result = run_pitviper(
            "trace", "--via", "usdt", "--", DEBIAN.path, script, cwd=directory, status=1
        )

        assert "whose name isn't UTF-8" in result.stderr
        assert not result.stdout


@by(USDT_FEEDS)
def test_the_probes_let_go_at_the_first_such_name(tmp_path, feed):
    program = READY + extend_path(tmp_path) + "\ntry: import menu\nexcept Exception: pass\ninput()"
    with (
        Target([feed.python.path, "-c", program]) as target,
        attach(tmp_path, target, "--via", "usdt") as tracing,
    ):
        target.send()
        tracing.wait()

    assert "The trace was stopped at code from" in tracing.messages


@pytest.mark.untimed
def test_the_hook_takes_such_names(tmp_path):
    program = extend_path(tmp_path) + "import menu; menu.order()"
    capture, _ = trace_command(tmp_path, [DEBIAN.path, "-c", program])

    assert capture.function("order")["file"].endswith(r"caf\xe9/menu.py")


@on([DEBIAN_39, DEBIAN])
@pytest.mark.full_only
def test_the_slowdown_that_it_reports_is_a_floor_under_the_programs_own(tmp_path, python):
    with workload(python, "probed_calls") as target:
        plain_s = min(target.go()["cpu"] for _ in range(3))
        with attach(tmp_path, target, "--via", "usdt") as tracing:
            slowdown = target.go()["cpu"] / plain_s
            capture = tracing.stop()
    (reported,) = re.findall(r"at least ([\d.]+) times slower", " ".join(capture.report["notes"]))

    assert 2 < float(reported) < slowdown
    assert f"at least {reported} times slower" in tracing.messages
