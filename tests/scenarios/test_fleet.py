"""Requests for many devices: choosing, reading in bulk, taking turns, and rights."""
import csv
import io
import json

import pytest

from history import Asker
from site_under_test import Subscriber, numbered, ringstore, timed
from web import Client, add_viewer, serving
FARM = [{"name": "probe", "topic": "farm/{gateway}/{device}"},
        {"name": "plain", "topic": "devices/{device}/data"}]
READINGS = [("farm/north/n1", {"v": 1, "lat": 50, "lon": 8}), ("farm/north/n2", {"v": 2}),
            ("farm/south/secret", {"v": 1000, "hidden": 1}), ("devices/d/data", {"v": 4})]


@pytest.mark.parametrize("flush_interval", ["0", "1h"])
def test_choosing_devices(site, flush_interval):
    broker = site.broker(FARM, flush_interval=flush_interval)
    (broker.store if flush_interval == "0" else broker.publish)(READINGS)
    asker = Asker(broker)
    for choice, ids in [({}, ["d", "n1", "n2", "secret"]), ({"gateway": "north"}, ["n1", "n2"]),
                        ({"type": "plain"}, ["d"]), ({"search": "ECR"}, ["secret"]),
                        ({"devices": ["n2", "d", "n2"]}, ["d", "n2"]),
                        ({"devices": ["n2", "d"], "type": "probe"}, ["n2"])]:
        assert list(asker.by_device({**choice, "limit": 1}, "points")) == ids
    assert "no device" in asker.ask(None, gateway="west")["warnings"][0]
    assert asker.ask(None, devices=["d", "x"])["warnings"][0].startswith("x: no device")


def test_every_format_on_the_command_line_and_over_http(site):
    broker, admin = serving(site, FARM)
    broker.store(READINGS + numbered("d", range(12000)))
    everything = json.loads(
        ringstore("query", "d", "n1", "--after", -1, "--broker", broker.url).stdout)
    assert [(entry["device"], len(entry["points"])) for entry in everything["devices"]] \
        == [("d", 12001), ("n1", 1)]
    for text in (site.run("query", "--all", "--after", -1, "--format", "csv").stdout,
                 admin.request("GET", "points", format="csv").body.decode()):
        rows = list(csv.DictReader(io.StringIO(text)))
        assert len(rows) == 12004 and (rows[-1]["device"], rows[-1]["hidden"]) == ("secret", "1")
    places = json.loads(site.run("query", "--all", "--latest", "--format", "geojson").stdout)
    assert [place["properties"]["device"] for place in places["features"]] == ["n1"]
    assert "<name>n1</name>" in site.run("query", "--gateway", "north", "--format", "gpx").stdout
    assert '"gateway":"north"' in site.run("device", "list", "--format", "jsonl").stdout


def test_a_viewer_learns_nothing_of_other_devices(site):
    broker, admin = serving(site, FARM)
    broker.store(READINGS)
    add_viewer(admin, "alice", "north")
    viewer = Client(admin.port)
    viewer.log_in("alice")
    questions = [{"latest": "true"}, {"combine": "true"}, {"top": "1,v,max"}, {"search": "e"},
                 {"bottom": "9,hidden"}, {"gateway": "south"}, {"devices": "secret,n1"},
                 {"fields": "hiden"}, {"cursor": "f1~0~~secret"}, {"format": "csv"}]
    answers = [viewer.request("GET", "points", **question).body for question in questions]
    assert json.loads(answers[1])["buckets"][0]["fields"]["v"]["sum"] == 3
    assert admin.get("points", top="1,v,max")["devices"][0]["device"] == "secret"
    for device in ("secret", "d"):
        site.run("device", "remove", device, "--yes")
    assert [viewer.request("GET", "points", **question).body for question in questions] == answers


def test_the_rights_to_one_device_give_no_other(site):
    rules = site.folder / "rules"
    rules.write_text("topic readwrite #\ntopic read $SYS/#\nuser alice\n"
                     "topic write ringstore/v1/get/n1\ntopic read ringstore/v1/reply/n1\n")
    broker = site.broker(FARM, [f"acl_file {rules}"])
    broker.store(READINGS)
    alice, anyone = Asker(broker, username="alice"), Asker(broker)
    spy = Subscriber(broker.port, "#", "alice")
    broker.followers.append(spy)
    alice.send(None, "{}")
    for key in [{"devices": ["secret"]}, {"combine": True}, {"top": {"field": "v"}},
                {"cursor": "f1~0~~secret"}]:
        assert alice.ask("n1", key)["error"]["code"] == "bad_request"
    broker.publish([("ringstore/v1/fleet/reply/me", {"id": "forged"})])
    anyone.send(None, '{"id": "real"}')
    assert [anyone.reply()["id"] for _ in range(5)] == [0, 1, 2, 3, "real"]
    alice.ask("n1")
    assert {spy.next().topic for _ in range(5)} == {"ringstore/v1/reply/n1"}


@pytest.mark.slow
def test_it_reads_in_bulk_and_lets_small_requests_by(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(page_points=4, ring_pages=2, flush_budget=100000)
    count = 1500
    broker.store([reading for number in range(count)
                  for reading in timed(f"d{number}", range(10 + number % 3))])
    asker = Asker(broker.restart())

    def finds():
        return mongod.admin("serverStatus")["metrics"]["commands"]["find"]["total"]

    for request in [{"latest": True}, {"every": "1s"}, {"last": 6}, {"stats": ["increase"]},
                    {"combine": True}, {"top": {"field": "v"}}]:
        before = finds()
        last = asker.pages(None, {**request, "limit": 10000})[-1]
        assert finds() - before < count / 10, request
    assert [entry["value"] for entry in last["devices"]] == [5.5] * 10

    broker.store(numbered("small", [1]))
    site.second_writer()
    mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
        "failCommands": ["find"], "namespace": f"{site.db.name}.pages", "blockConnection": True,
        "blockTimeMS": 500})
    askers = [Asker(broker, "small") for _ in range(3)]
    for number in range(12):
        askers[number % 3].send(None, json.dumps({"id": number, "devices": ["d1"]}))
    broker.wait_for_counter("queries", 12)
    asker.send("small", '{"id": "small"}')
    assert "small" in [asker.reply()["id"] for _ in range(10)]
    mongod.admin("configureFailPoint", "failCommand", mode="off")


def test_with_the_database_down_memory_answers_for_many(mongod, site_on):
    broker = site_on(mongod.uri).broker(FARM)
    broker.store(READINGS)
    mongod.kill()
    broker.publish([("farm/north/n3", {"v": 3})])
    broker.wait_for_database("down")
    asker, cursor, ids = Asker(broker), None, []
    while not ids or cursor:
        reply = asker.ask(None, gateway="north", cursor=cursor)
        assert reply["partial"]
        cursor, ids = reply["next"], ids + [entry["device"] for entry in reply["devices"]]
    assert ids == ["n1", "n2", "n3"]
