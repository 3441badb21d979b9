"""report --by, --where, programs that aren't Python, and export -f capture."""

import json
import stat

import pytest

from harness.capture import Capture, body_of, run_pitviper, run_sanitized
from harness.groups import SECOND_BROWSER
from harness.host_examples import MAIL_ID, SHOP_ID, S, host, save_sampled
from harness.trace_builder import Trace
from harness.viewer import Viewer, export_page

MARKUP = "<img src=x onerror=alert(1)></script>"


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return save_sampled(host(), tmp_path_factory.mktemp("host") / "host.pvp")


def cpu_by(capture, *arguments):
    groups = capture.view("--by", *arguments)["groups"]
    return [(group["value"], group["cpu_total"] // S) for group in groups]


def where(*conditions):
    return [word for condition in conditions for word in ("--where", condition)]


def test_groups_add_up_with_those_that_lack_the_label_last(capture):
    report = capture.view("--by", "service")
    shop = report["groups"][0]

    assert cpu_by(capture, "service") == [("shop", 20), ("mail", 5), ("cron", 1), (None, 29)]
    assert (shop["processes"], shop["total"], shop["states"]["sleep"]) == (2, 120 * S, 100 * S)
    assert sum(group["total"] for group in report["groups"]) == report["total"]
    assert report["processes"][0]["labels"] == {
        "service": "shop",
        "container": SHOP_ID,
        "zone": "a",
    }
    assert cpu_by(capture, "python") == [("3.11.2", 20), ("3.14.1", 6), ("3.1.5", 4), (None, 25)]
    assert cpu_by(capture, "command")[0] == ("nginx", 25)
    assert cpu_by(capture, "process")[:2] == [("nginx", 22), ("python browse.py", 12)]
    assert cpu_by(capture, "zone", "--sort", "name", "--reverse")[0] == ("b", 12)
    assert cpu_by(capture, "pid", "--sort", "id")[0] == ("10", 8)
    assert cpu_by(capture, "zone", "--where", "service=shop") == [("b", 12), ("a", 8)]


def test_a_shortened_table_still_adds_up(capture):
    table = capture.text("--by", "container", "--top", "1").split("Time by container\n")[1]

    assert [" ".join(line.split()) for line in table.splitlines()] == [
        "CPU % wall sleep processes container",
        f"20.00 s 36.4% 120.00 s 100.00 s 2 {SHOP_ID[:12]}",
        "5.00 s 9.1% 60.00 s 55.00 s 1 (1 more; --top 0 shows all)",
        "30.00 s 54.5% 145.00 s 115.00 s 4 (no container)",
        "55.00 s 100.0% 325.00 s 270.00 s 7 (total)",
    ]


@pytest.mark.parametrize(
    ("conditions", "pids"),
    [
        (["service=shop"], [10, 11]),
        (["service=shop", "service=cron"], [10, 11, 30]),
        (["service=shop", "zone=a"], [10]),
        (["service="], [40, 0, 0]),
        ([f"container={MAIL_ID[:12]}"], [20]),
        ([f"container={MAIL_ID}"], [20]),
        (["python=3.1"], [40]),
        (["pid=30"], [30]),
        (["command=nginx", "cgroup=/web"], [0]),
    ],
)
def test_where_chooses_processes(capture, conditions, pids):
    assert [process["pid"] for process in capture.view(*where(*conditions))["processes"]] == pids


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (where("team=x"), 1, "'cgroup', 'command', 'container', 'pid', 'python', 'service'"),
        (["--by", "team"], 1, "no process has the label 'team'. The labels are 'cgroup'"),
        (where("service=sho"), 1, "The values are 'cron', 'mail', 'shop'."),
        (where("service=a=b"), 1, "service=a=b matches no process"),
        (where("container=0123456789"), 1, f"'{SHOP_ID[:12]}', '{MAIL_ID[:12]}'"),
        (where("service=mail", "zone=b"), 1, "no process matches every --where"),
        (where("service=" + "\x1b" * 5000), 1, "\\x1b"),
        (where("service"), 2, "a label and its value"),
        (where("=shop"), 2, "a label and its value"),
        (["--by", ""], 2, "thread, process, endpoint, time or a label"),
        (["--by", "service", "--sort", "id"], 2, "can't sort by id"),
        (["--by", "process", "--callers", "rest"], 2, "lists no functions"),
    ],
    ids=range(12),
)
def test_a_wrong_choice_says_what_there_is(capture, arguments, status, message):
    assert message in run_sanitized("report", *capture.paths, *arguments, status=status).stderr


def test_a_capture_with_no_process_says_so(tmp_path):
    empty = save_sampled(Trace(), tmp_path / "empty.pvp")
    result = run_pitviper("report", *empty.paths, "--by", "service", status=1)

    assert "no process was recorded" in result.stderr


def test_where_applies_to_export_and_diff(capture):
    mail = where("service=mail")
    diff = json.loads(run_pitviper("diff", *capture.paths * 2, *mail, "--json").stdout)

    assert {stack.names[0] for stack in capture.stacks(*mail)} == {"send", "rest"}
    assert diff["total"]["before"] == diff["total"]["after"] == 60 * S


def test_labels_from_a_file_stay_text(tmp_path):
    trace = Trace()
    labels = [(b"a\x1b[2J", b"x"), ("", "nameless"), ("pid", "1"), ("long", "y" * 70000)]
    labels += [("service", "first"), ("service", b"\xff\0\x1b]0;\n")]
    trace.process(7, labels).run("work", S)
    path = tmp_path / "a.pvp"
    save_sampled(trace, path)

    for label in ("service", "a\x1b[2J", "long", "process"):
        assert "\x1b" not in run_sanitized("report", path, "--by", label).stdout
    assert "\\x1b" in run_sanitized("report", path, *where("service=x"), status=1).stderr
    report = json.loads(run_sanitized("report", path, "--json", "--by", "pid").stdout)
    assert report["processes"][0]["labels"]["service"] == "\\xff\\x00\x1b]0;\n"
    assert report["groups"][0]["value"] == "7"

    trace.save(path, damage=lambda text: text.replace("labels { key: ", "labels { key: 99"))
    assert "is damaged" in run_sanitized("report", path, status=1).stderr


def test_programs_without_python_keep_their_names_through_an_import(capture, tmp_path):
    heading = capture.text().splitlines()[1:3]
    path = tmp_path / "stacks"
    run_pitviper("export", *capture.paths, "-f", "collapsed", "-o", path)

    assert heading == ["  Not Python  nginx", "  PID 11  Python 3.11.2  python browse.py"]
    assert "tid:0;[nginx] 25000000\n" in path.read_text()
    assert capture.view("--buckets")["buckets"]["[nginx]"] == 25 * S
    assert Capture(path).view("--buckets")["buckets"]["[nginx]"] == 25 * S
    assert Capture(path).states("nginx")["cpu"] == 25


def test_an_exported_capture_is_private_and_has_only_what_was_chosen(capture, tmp_path):
    path = tmp_path / "shop.pvp"
    choice = [*where("service=shop"), "--pid", "11"]
    run_sanitized("export", *capture.paths * 2, *choice, "-f", "capture", "-o", path)
    expected, exported = Capture(*capture.paths * 2).view(*choice), Capture(path).report

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "only some of the threads" in exported["notes"].pop()
    assert exported == expected
    assert exported["total"] == 120 * S
    strings = body_of(path)
    assert b"browse" in strings
    assert not any(text in strings for text in (b"checkout", b"mail", b"nginx"))


def test_what_a_capture_cant_hold_is_refused(capture, tmp_path):
    to_file = ["-f", "capture", "-o", tmp_path / "new.pvp"]
    imported = run_sanitized("export", "-", *to_file, input="a;b 1\n", status=1)
    rooted = run_pitviper("export", *capture.paths, *to_file, "--root", "rest", status=2)

    assert "can't make a capture of collapsed stacks" in imported.stderr
    assert "can't take --root" in rooted.stderr
    assert not list(tmp_path.iterdir())


@SECOND_BROWSER
def test_the_viewer_names_services_and_other_programs(browser, tmp_path):
    trace = host()
    trace.process(50, {"service": MARKUP}).run("work", 30 * S)
    capture = save_sampled(trace, tmp_path / "a.pvp")
    Viewer(browser, export_page(tmp_path, capture))

    assert browser.find("#title").text == "4 services"
    assert "6 processes · 1 program without Python" in browser.find("#recording").text
    assert browser.texts("#thread-list .place")[:2] == [f"pid 50, tid 50, {MARKUP}", "not Python"]
    browser.find("#thread-finder").send_keys("zone=b")
    assert browser.texts("#thread-list .place") == ["pid 11, tid 11, shop"]

    viewer = Viewer(browser, export_page(tmp_path, capture, *where(f"service={MARKUP}")))
    assert f"--where service={MARKUP}" in viewer.text("#notices")
