"""Finding what is wrong: silent devices, topics that nothing takes, and rejects."""
import csv
import re
import time

import pytest

from site_under_test import ringstore
from stack.process import wait_for
from web import add_viewer, quote, serving
FARM = [{"name": "orchard", "topic": "farm/{gateway}/{device}",
         "datatype": {"temp": "number", "hum": "number", "open": "boolean"}}]
DAY = 86400


def test_devices_by_last_point_type_gateway_and_owner(site):
    broker, admin = serving(site, FARM)
    now = int(time.time())
    broker.store((f"farm/{gateway}/{device}", {"ts": now - age, "lat": lat, "lon": lat / 2})
                 for gateway, device, age, lat in (("north", "a", 2 * DAY, 10),
                                                   ("north", "b", 56 * DAY, 20),
                                                   ("south", "c", 60, -30)))
    admin.request("POST", "devices", {"id": "unheard"})
    add_viewer(admin, "alice", "south")
    wait_for(lambda: site.db.devices.count_documents({"position": {"$ne": None}}) == 3, "places")
    assert admin.ids("devices", silent="1d") == ["a", "b", "unheard"]
    assert admin.ids("devices", silent="30d", heard="100d") == ["b"]
    assert admin.ids("devices", sort="oldest") == ["unheard", "b", "a", "c"]
    first = admin.get("devices", sort="newest", limit=3)
    assert [device["id"] for device in first["devices"]] == ["c", "a", "b"]
    assert admin.ids("devices", sort="newest", cursor=first["next"]) == ["unheard"]
    for text, found in (("ORCH", "abc"), ("nort", "ab"), ("alic", "c")):
        assert admin.ids("devices", search=text) == list(found)
    assert admin.get("bounds")["box"] == [-15, -30, 10, 20]
    assert admin.get("bounds", search="north")["box"] == [5, 10, 10, 20]
    for bad in ({"silent": "long"}, {"sort": "best"}, {"sort": "newest", "cursor": "c"}):
        admin.get("devices", status=400, **bad)


@pytest.mark.threads
def test_a_device_is_as_fresh_as_memory_has_it(site):
    broker, admin = serving(site, FARM, flush_interval="1h", page_points=2)
    broker.store([("farm/north/a", {"ts": 1700000000 + v, "temp": v}) for v in range(2)])
    wait_for(lambda: "time" in site.db.devices.find_one()["datafifo"], "the registry's copy")

    broker.publish([("farm/north/a", {"temp": 3})])
    wait_for(lambda: admin.get("devices/a")["datafifo"]["time"] > "2024", "the point in memory")
    assert site.db.devices.find_one()["datafifo"]["time"].year == 2023
    assert admin.get("devices")["devices"][0]["datafifo"]["time"] > "2024"
    assert admin.ids("devices", silent="1d") == []


@pytest.mark.threads
def test_topics_that_no_type_takes_are_sampled(site):
    broker, admin = serving(site, FARM)
    broker.publish([(f"flood/{number}", 1) for number in range(3000)], qos=0)

    def sampled():
        broker.publish([("Farm/north/typo", 1), ("farm/north/a", {"temp": 1})])
        return [stray["topic"] for stray in admin.get("overview")["unmatched"]]

    wait_for(lambda: "Farm/north/typo" in sampled(), "the topic")
    before = {stray["topic"] for stray in admin.get("overview")["unmatched"]}

    def is_flooded():
        broker.publish([(f"flood/again{number}", 1) for number in range(300)], qos=0)
        now = {stray["topic"] for stray in admin.get("overview")["unmatched"]}
        assert len(now) <= 100 and "Farm/north/typo" in now and "farm/north/a" not in now
        return len(now - before) > 90

    wait_for(is_flooded, "other topics")
    status = ("status", "--broker", broker.url)
    wait_for(lambda: re.search(r"no type takes, at .*:\n(.*\n)*.*Z  Farm/north/typo\n",
                               site.run(*status).stdout), "the command to say it")
    assert "typo" not in ringstore(*status).stdout
    guest = broker.subscribe("$SYS/#")
    guest.client.subscribe("done")
    guest.client.publish("done")
    assert next(each for each in iter(guest.next, None)
                if each.topic == "done" or b"typo" in each.payload).topic == "done"


def test_a_noisy_device_does_not_hide_the_rejects_of_others(site):
    broker, admin = serving(site, FARM)
    broker.store([("farm/north/quiet", {"temp": "warm", "hum": "wet", "open": 7, "rest": 1})]
                 + [("farm/north/noisy", {"temp": f"x{v}"}) for v in range(25)]
                 + [("farm/north/noisy", "{" + " " * v) for v in range(5)])
    wait_for(lambda: site.db.rejects.count_documents({}) == 31, "the rejects")
    groups = admin.get("reject-groups")["groups"]
    assert sorted((group["latest"]["device"], group["count"]) for group in groups) \
        == [("noisy", 5), ("noisy", 25), ("quiet", 1)]
    [found] = admin.get("reject-groups", search="HUM")["groups"]
    assert re.fullmatch('field "temp": .*; also bad: "hum", "open"', found["latest"]["cause"])
    assert admin.get("rejects", search="quiet")["rejects"] == [found["latest"]]
    assert admin.get("rejects", search=".*") == {"rejects": []}


def test_ids_that_cannot_be_told_apart_are_not_given_but_can_be_removed(site):
    broker, admin = serving(site, FARM)
    odd = [" a", "a ", ".", ".."]
    broker.store((f"farm/north/{device}", {"temp": 1}) for device in odd + ["a"])
    for device in odd:
        admin.request("POST", "gateways", {"id": device}, status=400)
        admin.request("POST", "devices/a/rename", {"to": device}, status=400)
        assert "a new id cannot" in site.run("device", "rename", "a", device, code=2).stderr
        assert admin.get(f"devices/+{quote(device)}")["id"] == device
        admin.request("DELETE", f"devices/+{quote(device)}", confirm="true")
    assert admin.ids("devices") == ["a"]


def test_a_track_is_in_order_of_time_and_no_column_comes_twice(site, tmp_path):
    broker, admin = serving(site, FARM)
    broker.store(("farm/north/a", {"ts": 1700000000 + v, "lat": v, "lon": v, "seq": 10 * v})
                 for v in (3, 1, 2))
    track = admin.request("GET", "devices/a/points", format="gpx").body.decode()
    assert list(map(float, re.findall(r'lat="(.*?)"', track))) == [1, 2, 3]
    assert site.run("export", "a", "--format", "gpx").stdout == track
    table = admin.request("GET", "devices/a/points", format="csv").body.decode()
    assert [(row["seq"], row["fields.seq"]) for row in csv.DictReader(table.splitlines())] \
        == [("0", "30"), ("1", "10"), ("2", "20")]
    (tmp_path / "a.csv").write_text(site.run("export", "a").stdout)

    site.run("import", tmp_path / "a.csv", "--device", "copy")
    assert sorted(row["seq"] for row in site.rows("copy")) == [10, 20, 30]
