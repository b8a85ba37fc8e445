"""ringstore query, export, device and rejects."""
import csv
import datetime
import io
import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from history import Asker
from site_under_test import NOWHERE, numbered, ringstore
from stack.mosquitto import PROGRAM


def rows_of(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def test_the_broker_and_the_database_give_the_same_answers(site):
    broker = site.broker()
    broker.store(("devices/d/data", {"ts": 1700000000 + 60 * v, "v": v}) for v in range(12000))
    for flags in [["--last", 3], ["--s", 2, "--e", 4], ["--after", -1], ["--latest"],
                  ["--from", "2023-11-15", "--every", "1d", "--zone", "America/New_York"]]:
        answer = ringstore("query", "d", "--broker", broker.url, *flags).stdout
        assert json.loads(answer) == json.loads(site.run("query", "d", *flags).stdout)
    assert len(json.loads(site.run("query", "d", "--after", -1).stdout)["points"]) == 12000
    assert site.run("query", "d", "--last", 2, "--format", "table").stdout == (
        "seq    time                      v\n"
        "11999  2023-11-23T06:12:20.000Z  11999\n"
        "11998  2023-11-23T06:11:20.000Z  11998\n")
    assert rows_of(site.run("query", "d", "--every", "1h", "--limit", 1, "--format", "csv")) == [
        {"time": "2023-11-14T22:00:00.000Z", "v.count": "47", "v.min": "0.0", "v.max": "46.0",
         "v.mean": "23.0", "v.sum": "1081.0"}]
    assert "no device" in site.run("query", "nobody", code=1).stderr
    assert '"from"' in site.run("query", "d", "--from", "soon", code=2).stderr
    ringstore("query", "d", "--mongodb-uri", NOWHERE + "/?serverSelectionTimeoutMS=50", code=3)


def test_follow_prints_each_new_point_once(site):
    broker = site.broker()
    broker.publish(numbered("d", range(5)))
    with subprocess.Popen([PROGRAM, "query", "d", "--broker", broker.url, "--last", "2", "-f"],
                          stdout=subprocess.PIPE) as follower:
        try:
            for value in range(3, 8):
                if value > 4:
                    broker.publish(numbered("d", [value]))
                assert json.loads(follower.stdout.readline())["fields"] == {"v": value}
        finally:
            follower.send_signal(signal.SIGINT)
        assert follower.stdout.read() == b""
    assert follower.returncode == 0


def test_export_has_every_field_and_no_formula(site):
    site.broker().store(numbered("a", range(10500)) + [
        ("devices/a/data", {"late": -1}),
        ("devices/=b/data", {"@x": "=1+1", "v": " -2", "late": 'a,"b"\n\x1b'})])
    rows = rows_of(site.run("export"))
    assert len(rows) == 10502 and rows[-1]["late"] == "-1"
    assert {**rows[0], "time": ""} == {"device": "'=b", "seq": "0", "time": "", "'@x": "'=1+1",
                                       "v": "' -2", "late": 'a,"b"\n\x1b'}
    assert "\x1b" not in site.run("query", "=b", "--format", "table").stdout
    assert len(site.run("export", "a", "--format", "jsonl").stdout.splitlines()) == 10501


def test_tracks_as_geojson_and_gpx(site):
    site.broker().store([("devices/<a>/data", {"lat": 50, "lon": 8 + step, "alt": 100})
                         for step in range(3)] + numbered("b", [1]))
    features = json.loads(site.run("export", "--format", "geojson").stdout)["features"]
    assert [feature["geometry"]["type"] for feature in features] == ["Point"] * 3 + ["LineString"]
    assert features[-1]["geometry"]["coordinates"] == [[8, 50], [9, 50], [10, 50]]
    near = site.run("query", "<a>", "--near", "50,8,80000", "--format", "gpx").stdout
    track = ElementTree.fromstring(near)
    assert track.find(".//{*}name").text == "<a>"
    assert [float(point.get("lon")) for point in track.findall(".//{*}trkpt")] == [8, 9]
    assert "Distance: 142" in site.run("query", "<a>", "--from", "-1h", "--format", "table").stdout


def test_devices_and_rejects(site):
    site.broker(page_points=3, ring_pages=4).store(
        numbered("d", range(7)) + [("devices/d/data", "{cut"), ("devices/e/data", b"\xff")])
    [device] = rows_of(site.run("device", "list", "--format", "csv"))
    assert (device["pj"], device["di"], device["fill"]) == ("2", "1", "58%")
    assert "collection  pages" in site.run("device", "show", "d").stdout
    site.run("device", "show", "nobody", code=1)
    rejects = json.loads(site.run("rejects", "--format", "json").stdout)["rejects"]
    assert [rejects[0]["payload_hex"], rejects[1]["payload"]] == ["ff", "{cut"]
    assert "not JSON" in site.run("rejects", "d").stdout


@pytest.mark.threads
def test_resize_beside_a_busy_broker_keeps_what_fits(site):
    broker = site.broker(page_points=7, ring_pages=3)
    broker.store(numbered("d", range(50)))
    asker = Asker(broker)
    cursor = asker.ask("d", last=20, limit=1)["next"]
    site.run("device", "resize", "d", "--m", 5, "--n", 0)
    sent = 50
    with subprocess.Popen([PROGRAM, "device", "resize", "d", "--m", "11", "--mongodb-uri", site.uri,
                           "--database", site.db.name]) as resizing:
        while resizing.poll() is None:
            broker.publish(numbered("d", [sent]))
            sent += 1
    assert resizing.returncode == 0
    broker.store(numbered("d", [sent]))
    assert site.values("d") == asker.values("d", after=-1) == list(range(29, sent + 1))
    assert "resize" in asker.ask("d", cursor=cursor)["error"]["message"]
    site.run("device", "resize", "d", "--m", 2, "--n", 2, "--yes")
    broker.kill()
    broker.start().store(numbered("d", [sent + 1]))
    assert site.values("d") == list(range(sent - 2, sent + 2))
    site.run("verify")


def test_an_interrupted_resize_is_finished_by_running_it_again(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(page_points=4)
    broker.store(numbered("d", range(10)))
    broker.stop()
    mongod.admin("configureFailPoint", "failCommand", mode={"times": 1}, data={
        "failCommands": ["insert"], "namespace": f"{site.db.name}.pages", "errorCode": 91})
    assert "run this again" in site.run("device", "resize", "d", "--m", 3, code=3).stderr
    assert "being resized" in site.run("verify", code=1).stdout
    broker.start().publish(numbered("d", [10]))
    long_ago = datetime.datetime.utcnow() - datetime.timedelta(minutes=1)
    site.db.devices.update_one({}, {"$set": {"resizing.alive": long_ago}})
    site.run("device", "resize", "d", "--m", 3)
    broker.settle()
    assert site.values("d") == list(range(11)) and len(site.pages("d")) == 4
    assert site.db.resizing.count_documents({}) == 0


def test_an_export_of_several_replies_checks_each_device(site):
    broker = site.broker([
        {"name": "long", "topic": "long/{device}"},
        {"name": "short", "topic": "short/{device}", "datafifo": {"m": 4, "n": 3}}])
    points = [{"ts": 1700000000 + at, "v": at} for at in range(11000)]
    broker.store([("long/big", points), ("short/wrapped", points[:30])])
    assert "wrapped: " in site.run("export", "--from", "2020-01-01", code=1).stderr
    assert 'no field "nope"' in site.run("export", "--fields", "nope").stderr
    site.run("export", "--tag", "", code=2)
    assert not site.run("export", "--gateway", "").stdout
    broker.stop()
    site.db.pages.update_many({"device": "wrapped"}, {"$set": {"data.0": 7}})
    assert "wrapped: " in site.run("export", code=3).stderr
    site.db.pages.update_many({"device": "big"}, {"$set": {"format": 99}})
    assert [row["status"] for row in rows_of(site.run("device", "list", "--format", "csv"))] \
        == ["newer format", "damaged"]
