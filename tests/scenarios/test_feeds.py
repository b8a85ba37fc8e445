"""Named feeds, and other ways of following new points through restarts and rewrites."""
import json
import shutil
import signal
import subprocess

import pytest

from history import Asker
from pictures import CAMERA, jpeg
from site_under_test import PROGRAM, numbered, timed
from stack.process import wait_for
from web import serving


class Follower:
    """A command whose output goes to a file, through any number of starts."""

    def __init__(self, site, *arguments):
        self.path = site.folder / "followed.jsonl"
        self.command = [PROGRAM, *arguments, "--mongodb-uri", site.uri, "--database", site.db.name]
        self.site = site

    def start(self):
        with self.path.open("a") as out:
            self.process = subprocess.Popen(self.command, stdout=out)
        self.site.servers.append(self.process)
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0

    def values(self, device=None):
        lines = self.path.read_text().split("\n")[:-1]
        return [point["fields"]["v"] for point in map(json.loads, lines)
                if point.get("device", device) == device]

    def wait_for(self, device, last):
        wait_for(lambda: last in self.values(device), f"{last} of {device}")


def once(site, name="f", **more):
    return [(point["device"], *point["fields"].values()) for point in map(
        json.loads, site.run("feed", name, "--once", **more).stdout.splitlines())]


def drain(site, count):
    found = []
    wait_for(lambda: found.extend(once(site)) or len(found) >= count, "the points")
    return found


@pytest.mark.threads
@pytest.mark.parametrize("flush_interval", ["0", "1h"])
def test_each_point_comes_once_through_restarts_of_both_sides(site, flush_interval):
    first, second = (site.broker(flush_interval=flush_interval, page_points=7) for _ in range(2))
    assert once(site) == []
    feed = Follower(site, "feed", "f").start()
    first.publish(numbered("a", range(10)) + timed("t", [0, 1, 1, 2]))
    second.publish(numbered("b", range(500)))
    feed.wait_for("a", 9)
    first.publish(numbered("a", range(10, 20)))
    first.kill()
    feed.stop()
    first.start().publish(numbered("a", range(20, 25)) + timed("t", [2, 3]))
    feed.start().wait_for("t", 3)
    feed.wait_for("a", 24)
    second.publish(numbered("a", [25]))
    feed.wait_for("a", 25)
    feed.wait_for("b", 499)
    feed.stop()
    assert [feed.values(device) for device in "abt"] \
        == [list(range(count)) for count in (26, 500, 4)]
    assert once(site) == []


def test_a_feed_has_only_what_is_stored_and_follows_changes_of_history(site):
    for device in ("c", "cut", "gone", "old"):
        site.run("device", "add", device)
    broker = site.broker([CAMERA, {"name": "plain", "topic": "devices/{device}/data"}],
                         auto_register="false")
    once(site)
    broker.store([*numbered("stranger", [1]), *numbered("gone", [1]),
                  *numbered("old", [1, None, 2]),
                  ("devices/cut/data", {"v": 1, "secret": 2}), ("cam/c", jpeg(1))])
    site.run("delete", "cut", "--fields", "secret", "--from", "-1d", "--to", "+1d", "--yes")
    site.run("device", "remove", "gone", "--yes")
    site.run("device", "rename", "old", "new")
    broker.kill()
    shutil.rmtree(broker.journal)
    broker.start().store(numbered("cut", [3]))
    picture, *others = sorted(drain(site, 5))
    assert others == [("cut", 1), ("cut", 3), ("new", 1), ("new", 2)]
    assert "data" in Asker(broker).ask("c", media=picture[1])


def test_over_http_a_cursor_acknowledges(site):
    broker, admin = serving(site)
    start = admin.get("feed", name="f")
    broker.store(numbered("d", range(3)))
    page = wait_for(
        lambda: len((got := admin.get("feed", name="f", cursor=start["next"]))["points"]) == 3
        and got, "the points")
    assert admin.get("feed", name="f")["points"] == page["points"]
    assert admin.get("feed", name="f", cursor=page["next"])["points"] == []
    assert admin.get("feed", name="f")["points"] == []
    assert [feed["feed"] for feed in admin.get("feed")["feeds"]] == ["f"]
    admin.get("feed", name="a b", status=400)
    admin.get("feed", name="f", cursor="x", status=400)
    admin.get("feed", name="g", cursor="l1", status=404)
    admin.request("DELETE", "feed", name="f", status=204)
    assert site.db.feeds.count_documents({}) == 0


@pytest.mark.slow
def test_a_feed_that_falls_too_far_behind_gets_an_error(site):
    broker = site.broker(log_max="64KiB")
    once(site)
    broker.store(numbered("d", range(3000)))
    broker.wait_for_log("is given up")
    assert "log_max" in site.run("feed", "f", "--once", code=1).stderr
    assert '"lost"' in site.run("feed", "--list", "--format", "jsonl").stdout
    wait_for(lambda: site.db.log.count_documents({}) == 0, "the log to be trimmed")
    site.run("feed", "f", "--remove")
    assert once(site) == []


def test_a_seq_from_before_a_rewrite_is_refused_and_follow_goes_on(site):
    broker = site.broker()
    broker.store(timed("d", range(10)))
    follower = Follower(site, "query", "d", "--follow").start()
    follower.wait_for("d", 9)
    asker = Asker(broker)
    times = [point["time"] for point in asker.all("d", {"after": -1})]
    follower.process.send_signal(signal.SIGSTOP)
    broker.store(timed("d", [10]))
    site.run("delete", "d", "--from", times[0], "--to", times[3], "--yes")
    broker.store(timed("d", range(11, 16)))
    follower.process.send_signal(signal.SIGCONT)
    follower.wait_for("d", 15)
    broker.store(timed("d", [16]))
    follower.wait_for("d", 16)
    follower.stop()
    assert follower.values() == list(range(17))
    assert asker.ask("d", after=9)["error"]["code"] == "stale"
    site.run("query", "d", "--after", 9, code=1)
    ring = asker.ask("d", after=-1)["ring"]
    assert [point["fields"]["v"] for point in asker.ask("d", after=9, ring=ring)["points"]] \
        == [13, 14, 15, 16]
    assert asker.ask("d", after=12, ring=ring - 1)["error"]["code"] == "stale"


def test_a_reading_that_another_broker_has_stored_does_not_come_again(site):
    first, second = site.broker(), site.broker()
    assert once(site) == []
    second.store(timed("d", [0]))
    first.store(timed("d", [1]))
    second.store(timed("d", [1, 2]))
    assert sorted(drain(site, 3)) == [("d", 0), ("d", 1), ("d", 2)]


def test_a_deletion_reaches_points_that_only_the_feed_still_has(site):
    broker = site.broker([{"name": "t", "topic": "devices/{device}/data",
                           "datafifo": {"m": 2, "n": 2}, "rollups": []}])
    assert once(site) == []
    broker.store(timed("d", range(10)))
    deletion = site.run("delete", "d", "--from", 1700000000, "--to", 1700000003, "--yes")
    assert "Deleted 3 points" in deletion.stdout
    assert drain(site, 7) == [("d", value) for value in range(3, 10)]


def test_what_a_device_sends_during_a_deletion_is_in_both_the_ring_and_the_feed(site):
    broker = site.broker()
    assert once(site) == []
    broker.store(numbered("d", [0]))
    deletion = Follower(site, "delete", "d", "--from", "-1d", "--to", "+1d", "--yes").start()
    last = 1
    while deletion.process.poll() is None:
        broker.publish(numbered("d", [last]))
        last += 1
    broker.publish(numbered("d", [last]))
    wait_for(lambda: site.values("d")[-1:] == [last], "the last point")
    fed = []
    wait_for(lambda: fed.extend(once(site)) or ("d", last) in fed, "the last point in the feed")
    assert [value for _, value in fed] == site.values("d")
