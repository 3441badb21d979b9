"""Reaching the server: secrets, TLS, and what each answer leads to."""

import base64
import shutil
import threading
import time

import pytest

from harness.environment import TIMEOUT_S, require
from harness.processes import until
from harness.pushing import Pusher, push, save_naps, services_of
from harness.pyroscope import API_PATH, Pyroscope, error
from harness.upstreams import make_certificate

SECRET = "s3cr3t-Zq81"
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()


@pytest.fixture
def server():
    with Pyroscope() as stand_in:
        yield stand_in.start()


@pytest.fixture(scope="module")
def nap(tmp_path_factory):
    return save_naps(tmp_path_factory.mktemp("captures"), "shop")


def answer_first(server, *answers):
    left = list(answers)
    server.interfere = lambda _: left.pop(0) if left else None


@pytest.mark.parametrize(
    ("content", "header"),
    [
        (SECRET.encode(), f"Bearer {SECRET}"),
        (f"\ufeff\r\n bearer {SECRET}:x \r\n\r\n".encode(), f"Bearer {SECRET}:x"),
        (f"me:{SECRET}\r\n".encode("utf-16"), BASIC),
        (f"{BASIC}\n".encode(), BASIC),
    ],
)
def test_a_secret_from_a_file(server, nap, tmp_path, content, header):
    (tmp_path / "secret").write_bytes(content)
    env = {"PITVIPER_PUSH_AUTH": "loses"}
    push(server.url, nap, auth=tmp_path / "secret", tenant="team-1", env=env)

    assert [(h["Authorization"], h["X-Scope-OrgID"]) for h in server.headers] == [
        (header, "team-1")
    ]


@pytest.mark.parametrize(
    ("variable", "in_url", "header"),
    [(SECRET, "", f"Bearer {SECRET}"), (f"me:{SECRET}", "", BASIC), ("", f"me:{SECRET}@", BASIC)],
)
def test_a_secret_that_the_server_repeats_is_not_logged(server, nap, variable, in_url, header):
    answer_first(server, error(503, f"who is {header}?"), error(401, f"not {SECRET[:9]}"))
    url = server.url.replace("://", f"://{in_url}")
    counts, log = push(url, nap, env={"PITVIPER_PUSH_AUTH": variable})

    assert [headers["Authorization"] for headers in server.headers] == [header] * 3
    assert counts == {"failed": 2, "sent": 1}
    assert log.count("may hold the secret") == 2
    assert SECRET[:6] not in log and BASIC[6:14] not in log


def test_a_query_that_the_server_repeats_is_not_logged(server, nap):
    server.answer = lambda request, _: error(400, f"nothing at {request.path}")
    log = push(f"{server.url}/?key={SECRET}", nap)[1]

    assert "may hold the secret" in log and SECRET not in log


@pytest.mark.parametrize(
    ("url", "variable", "options", "message"),
    [
        (f"me:{SECRET}@127.0.0.1", "", {}, "must start with http"),
        (f"http://me:{SECRET}@127.0.0.1:port", "", {}, "can't read the URL"),
        (f"http://localhost:1/{SECRET}@127.0.0.1", "", {}, "an @ after its host"),
        (f"http://me:{SECRET}@127.0.0.1", SECRET, {}, "both in the URL"),
        (None, f"{SECRET}\r\nHost: a", {}, "more than one line"),
        (None, f"Authorization: Bearer {SECRET}", {}, "no form that is known"),
        (None, "Bearer", {}, "no form that is known"),
        (None, "", {"auth": "/dev/null"}, "is empty"),
        (None, "", {"auth": "/dev/zero"}, "too long"),
        (None, "", {"auth": SECRET}, "No such file"),
        (None, "", {"tenant": "a\r\nHost: b"}, "would refuse --tenant"),
        (None, "", {"spool": "/dev/null"}, "must be a folder"),
    ],
)
def test_wrong_options(url, variable, options, message):
    with Pusher(url or "http://127.0.0.1", {"PITVIPER_PUSH_AUTH": variable}, **options) as pusher:
        log = pusher.stop(status=1)

    assert message in log
    assert SECRET not in log


@pytest.mark.parametrize("ending", ["", "/", API_PATH])
def test_a_server_under_a_path(nap, ending):
    with Pyroscope(prefix="/profiles") as server:
        assert push(server.start().url + ending, nap)[0] == {"sent": 1}
        assert "Authorization" not in server.headers[0]


def test_tls_is_verified(nap, tmp_path):
    require(shutil.which("openssl"), "openssl")
    pem = make_certificate(tmp_path / "server.pem")
    trusting = {"SSL_CERT_FILE": str(pem)}

    with Pyroscope(pem) as server:
        other_name = server.start().url.replace("127.0.0.1", "localhost")
        for url, env, reason in [(server.url, {}, "self-signed"), (other_name, trusting, "name")]:
            with Pusher(url, env) as pusher:
                pusher.add(nap)
                pusher.wait_for_failures(1)
                log = pusher.stop()
            assert reason in log and "set SSL_CERT_FILE" in log
        assert server.headers == []
        assert push(server.url, nap, env=trusting)[0] == {"sent": 1}


def test_a_redirect_is_not_followed(server, nap):
    with Pyroscope() as other:
        answer_first(server, error(307, Location=other.start().url + API_PATH))
        counts, log = push(server.url, nap, env={"PITVIPER_PUSH_AUTH": SECRET})

    assert (counts, other.headers) == ({"failed": 1, "sent": 1}, [])
    assert "Redirects are not followed" in log


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (error(400, "bad\x1b[2J\nlabel"), '400, "bad\\x1b[2J\\x0alabel". Check'),
        ((413, b"\xff\0" * 100_000, {}), '413, "\\xff\\x00'),
        (error(422), "Check the server's limits"),
    ],
    ids=["controls", "endless", "plain"],
)
def test_a_rejection_is_final_and_logged_once(server, tmp_path, answer, message):
    answer_first(server, answer, answer)
    counts, log = push(server.url, save_naps(tmp_path, "a", "b", "c"))

    assert (counts, services_of(server)) == ({"failed": 2, "rejected": 2, "sent": 1}, ["c"])
    warning, recovery = log.splitlines()
    assert message in warning and len(warning) < 1000
    assert "works again" in recovery


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (error(401), "Check the secret and --tenant"),
        (error(403), "Check the secret and --tenant"),
        (error(404), "the server's base URL"),
        (error(405), "the server's base URL"),
        (error(408), "it answered 408"),
        ((200, b"Sign in", {"Content-Type": "text/html"}), "That is a web page"),
    ],
    ids=["401", "403", "404", "405", "408", "page"],
)
def test_an_error_that_is_not_about_the_request_loses_nothing(server, tmp_path, answer, advice):
    answer_first(server, answer, answer)
    counts, log = push(server.url, save_naps(tmp_path, "a", "b", "c"))

    assert (counts, sorted(services_of(server))) == ({"failed": 2, "sent": 3}, ["a", "b", "c"])
    warning, recovery = log.splitlines()
    assert advice in warning and "kept and tried again" in warning
    assert "works again" in recovery


def test_an_outage_hides_no_advice_about_the_secret(server, nap):
    answer_first(server, error(503), error(401))
    outage, refusal, recovery = push(server.url, nap)[1].splitlines()

    assert "503" in outage and "Check the secret" in refusal and "works again" in recovery


def test_failures_are_retried_no_sooner_than_they_should(server, nap):
    answers, times_s = [error(500), error(503), error(429, Retry_After=1), None], []
    server.interfere = lambda _: times_s.append(time.monotonic()) or answers.pop(0)
    counts, log = push(server.url, nap)

    assert counts == {"failed": 3, "sent": 1}
    assert all(times_s[i + 1] - times_s[i] >= s for i, s in enumerate([0.1, 0.2, 1]))
    warning, recovery = log.splitlines()
    assert "can't push" in warning and "works again" in recovery


def test_a_request_that_always_fails_holds_up_no_other_and_is_given_up(server, tmp_path):
    seen = []

    def refuse_one(pushed):
        seen.append(pushed.labels["service_name"])
        return seen[-1] == "bad" and error(429)

    server.interfere = refuse_one
    with Pusher(server.url) as pusher:
        pusher.add(save_naps(tmp_path, "bad"))
        for name in (f"good{turn}" for turn in range(10)):
            pusher.add(save_naps(tmp_path, name))
            until(seen.copy, lambda names, name=name: name in names and names[-1] == "bad")
        counts, log = pusher.settle(), pusher.stop()

    assert (counts["sent"], counts["retries"]) == (10, 1)
    assert (log.count("can't push"), log.count("kept failing this one")) == (3, 1)


def test_a_server_that_hangs_stalls_neither_adding_nor_stopping(server, tmp_path):
    release = threading.Event()
    server.interfere = lambda _: release.wait(TIMEOUT_S) and error(503)
    with Pusher(server.url) as pusher:
        pusher.add(save_naps(tmp_path, "a"))
        server.wait_for(lambda: server.headers)
        counts = pusher.add(save_naps(tmp_path, "b"))
        log = pusher.stop(flush_ms=50)
    release.set()

    assert (counts["spooled"], "failed" in counts) == (2, False)
    assert "no answer before the agent stopped" in log and "lost 2 unsent requests" in log


def test_stopping_flushes_whatever_the_backoff(server, nap):
    answer_first(server, error(503, Retry_After=300))
    with Pusher(server.url) as pusher:
        pusher.add(nap)
        pusher.wait_for_failures(1)
        pusher.stop(flush_ms=60_000)

    assert services_of(server) == ["shop"]
