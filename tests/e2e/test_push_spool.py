"""What waits for the server: on disk and in memory, through outages, kills and damage."""

import os
import stat

import pytest

from harness.environment import require
from harness.pushing import Pusher, push, save_naps, services_of
from harness.pyroscope import Pyroscope, error

BLOCK_BYTES = 4096


@pytest.fixture
def server():
    """It is down."""
    with Pyroscope() as stand_in:
        yield stand_in


def test_it_outlasts_an_outage_and_a_kill(server, tmp_path):
    spool = tmp_path / "spool"
    with Pusher(server.url, spool=spool) as killed:
        killed.add(save_naps(tmp_path, "a", "b"))
        killed.wait_for_failures(1)
    with Pusher(server.url, spool=spool) as stopped:
        counts = stopped.add(save_naps(tmp_path, "c"))
        assert "left 3 unsent requests" in stopped.stop()

    assert (counts["spooled"], counts["spooled_bytes"]) == (3, 3 * BLOCK_BYTES)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (spool, *spool.iterdir())]
    assert modes == [0o700, 0o600, 0o600, 0o600]
    assert push(server.start().url, spool=spool)[0] == {"sent": 3}
    assert (services_of(server), list(spool.iterdir())) == (["a", "b", "c"], [])


def test_the_oldest_go_from_a_full_spool(server, tmp_path):
    spool = tmp_path / "spool"
    with Pusher(server.url, spool=spool) as pusher:
        pusher.add(save_naps(tmp_path, *"abcde"))
    counts, log = push(server.start().url, spool=spool, max_bytes=2 * BLOCK_BYTES)

    assert (counts, services_of(server)) == ({"overflow": 3, "sent": 2}, ["d", "e"])
    assert "the queue is full" in log


def test_memory_is_bounded_too(server, tmp_path):
    names = [f"s{i:02}" for i in range(40)]
    with Pusher(server.url, max_bytes=2000) as pusher:
        pusher.add(save_naps(tmp_path, "first"))
        pusher.wait_for_failures(1)
        full = pusher.add(save_naps(tmp_path, *names))
        server.start()
        counts = pusher.settle()

    assert 1500 < full["spooled_bytes"] <= 2000
    assert counts["sent"] + counts["overflow"] == 41
    assert set(names[1 - counts["sent"] :]) <= set(services_of(server))


def test_damaged_files_are_dropped_and_strangers_left(server, tmp_path):
    spool = tmp_path / "spool"
    with Pusher(server.url, spool=spool) as pusher:
        pusher.add(save_naps(tmp_path, *"abcdefg"))
    flipped, cut, empty, huge, pipe, link, _ = sorted(spool.iterdir())
    flipped.write_bytes(flipped.read_bytes().replace(b"service_name", b"service_mame"))
    os.truncate(cut, 100)
    os.truncate(empty, 0)
    os.truncate(huge, 1 << 32)
    pipe.unlink()
    os.mkfifo(pipe)
    link.symlink_to(link.rename(tmp_path / "elsewhere"))
    (spool / "unfinished").write_bytes(b"as a kill leaves it")
    (spool / "notes.push").touch()
    counts, log = push(server.start().url, save_naps(tmp_path, "h"), spool=spool)

    assert (counts, services_of(server)) == ({"damaged": 6, "sent": 2}, ["g", "h"])
    assert log.count("is damaged") == 1
    assert list(spool.iterdir()) == [spool / "notes.push"]


def test_memory_takes_over_from_a_full_disk(server, tmp_path):
    require(os.geteuid() == 0, "root, to mount a small disk")
    (disk := tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={2 * BLOCK_BYTES} none {disk} && exec "$@"'
    before = ["unshare", "--mount", "sh", "-c", script, "sh"]
    with Pusher(server.url, before=before, spool=disk / "spool") as pusher:
        pusher.add(save_naps(tmp_path, *"abcde"))
        server.start()
        assert pusher.settle()["spool_errors"] == 3
        # One that is sent at once may never reach the disk.
        server.interfere = lambda _: error(503)
        pusher.add(save_naps(tmp_path, "f"))
        server.interfere = lambda _: None
        pusher.settle()
        log = pusher.stop()

    assert sorted(services_of(server)) == list("abcdef")
    assert (log.count("No space left"), log.count("can be written again")) == (1, 1)


def test_what_is_outside_the_servers_window_is_not_sent(server, tmp_path):
    ages_s = {"old": 3601, "ahead": -900, "in_time": 3300}
    captures = [save_naps(tmp_path, name, age_s=age_s) for name, age_s in ages_s.items()]
    counts, log = push(server.start().url, *captures)

    assert (counts, services_of(server)) == ({"expired": 2, "sent": 1, "behind": 1}, ["in_time"])
    assert "over an hour old" in log


def test_a_link_is_not_taken_for_the_folder(server, tmp_path):
    (tmp_path / "spool").symlink_to(tmp_path)
    with Pusher(server.url, spool=tmp_path / "spool") as pusher:
        assert "not a link" in pusher.stop(status=1)
