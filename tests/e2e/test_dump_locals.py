"""dump --locals, and the owners of RLocks."""

import pytest

from harness.capture import run_pitviper, run_sanitized
from harness.environment import DEBIAN, EVERY, on
from harness.expectations import dump, threads_by_name
from harness.processes import workload

pytestmark = [pytest.mark.usefixtures("ptrace"), pytest.mark.every_python]

SHOWN = {
    "number": "7",
    "captured": "'cell'",
    "api_token": "***",
    "rest": "(1, 2, 3)",
    "options": "{'size': 4}",
    "nothing": "None",
    "yes": "True",
    "no": "False",
    "order": "<Order>",
    "zero": "0",
    "negative": "-5",
    "large": str(2**100),
    "huge": "<int>",
    "half": "0.5",
    "whole": "3.0",
    "tenth": "0.1",
    "text": "'plain'",
    "wide": "'größe €\x1b[2J'",
    "raw": r"b'ab\xff'",
    "empty": "''",
    "long_text": f"'{'x' * 100}'…",
    "one": "(1,)",
    "many": "[0, 1, 2, 3, 4, 5, … 100000 in all]",
    "settings": "{'host': 'db', 'password': ***, 'deep': [[… 1 in all]]}",
    "pairs": "[(b'authorization', ***)]",
    "address": "'postgresql://***@db/shop'",
    "path": "'/login?***'",
    "form": "b'user=a&password=***'",
    "body": """'{"n": 1, "secret" :***'""",
    "request": "b'GET /\nAuthorization:***'",
    "sessionid": "***",
    "command": "['x', '--password', ***]",
    "sums": "'a=1: why?'",
    "loop": "[[[… 1 in all]]]",
    "inner": "<function>",
}


@on(EVERY)
def test_variables_and_the_owners_of_locks(python):
    with workload(python, "variables") as target:
        threads = threads_by_name(*dump(target.pid, "--locals"))
        text = run_sanitized("dump", "-p", target.pid, "--locals").stdout
    names = {thread["tid"]: name for name, thread in threads.items()}
    outer, inner = threads["shown"]["stack"][-2:]

    assert (outer["locals"], inner["locals"]) == (SHOWN, {"captured": "'cell'"})
    assert "hidden" not in text and "\x1b" not in text
    assert "\n        number = 7\n" in text
    assert {
        name: (names[thread["lock_owner"]], thread["deadlocked"])
        for name, thread in threads.items()
        if thread["lock_owner"] is not None
    } == {"one": ("two", True), "two": ("one", True), "bystander": ("one", False)}
    assert text.count("Deadlock: one (TID") == text.count("Deadlock") == 1


def test_variables_are_shown_only_when_asked_for():
    with workload(DEBIAN, "variables") as target:
        for options in ([], ["--json"]):
            assert "plain" not in run_pitviper("dump", "-p", target.pid, *options).stdout
        refusal = run_pitviper("dump", "-p", target.pid, "--locals", "--native", status=2)

    assert "another moment" in refusal.stderr
