"""Tags: where they come from, and choosing and grouping by them on every front."""
import csv
import json

import pytest

from alerting import MARKER, Listener, add_rules
from history import Asker
from influx import failure, results, rows
from site_under_test import ringstore
from stack.process import wait_for
from web import Client, add_viewer, serving

START = 1750000000000
TYPES = [{"name": "room", "topic": "site/{gateway}/{tag:building}/{device}",
          "tags": {"floor": "payload.at.floor"}}]
ROOMS = {"r1": ("east", "north", 1, 10), "r2": ("east", "north", 2, 20),
         "r3": ("east", "north", 10, 30), "r4": ("west", "south", 2, 40)}


def reading(device, second=0, **changes):
    gateway, building, floor, temp = {**dict(enumerate(ROOMS[device])), **{
        ["gateway", "building", "floor", "temp"].index(key): value
        for key, value in changes.items()}}.values()
    return (f"site/{gateway}/{building}/{device}",
            {"ts": START + second * 1000, "at": {"floor": floor}, "temp": temp, "state": "on"})


def filled(site, **options):
    broker, client = serving(site, TYPES, **options)
    broker.store(reading(device, second) for second in range(3) for device in ROOMS)
    return broker, client


def tags_of(site, device):
    return json.loads(site.run("device", "show", device, "--format", "jsonl").stdout)["tags"]


def means(reply):
    return [(group["tags"], [bucket["fields"]["temp"]["mean"] for bucket in group["buckets"]])
            for group in reply["groups"]]


def test_tags_follow_what_a_device_sends_but_an_admins_change_holds_until_then(site):
    site.run("device", "add", "r2", "--tag", "building=annex", "--tag", "use=store")
    broker, _ = filled(site)
    assert tags_of(site, "r1") == {"building": "north", "floor": "1"}
    assert tags_of(site, "r2") == {"building": "annex", "floor": "2", "use": "store"}
    assert list(site.rows("r1")[0]) == ["time", "temp", "state"]

    site.run("device", "change", "r1", "--tag", "floor=", "--tag", "a.b$=x,y=z")
    broker.restart()
    broker.store([reading("r1", 5), reading("r2", 5)])
    assert tags_of(site, "r1") == {"building": "north", "a.b$": "x,y=z"}
    assert tags_of(site, "r2")["building"] == "annex"

    broker.store([reading("r1", 6, floor=7), reading("r2", 6, building="south")])
    assert tags_of(site, "r1") == {"building": "north", "floor": "7", "a.b$": "x,y=z"}
    assert tags_of(site, "r2") == {"building": "south", "floor": "2", "use": "store"}

    broker.store([reading("r1", 7, floor="x" * 2000)])
    assert len(site.rows("r1")) == 6 and tags_of(site, "r1")["floor"] == "7"
    assert "1024 bytes" in site.db.rejects.find_one()["cause"]


@pytest.mark.parametrize("is_alone", [True, False], ids=["from the mirror", "from MongoDB"])
def test_choosing_and_grouping_on_every_front(site, is_alone):
    broker, client = filled(site)
    if not is_alone:
        site.second_writer()
    broker.store([("site/east/north/r5", {"ts": START, "temp": 50})])
    floors = [({"floor": ""}, [50]), ({"floor": "1"}, [10]), ({"floor": "2"}, [20]),
              ({"floor": "10"}, [30])]
    request = {"tags": {"building": "north"}, "group_by": ["floor"]}
    assert means(Asker(broker).ask(None, request)) == floors
    assert means(client.get("points", tags="building=north", group_by="floor")) == floors
    flags = ["query", "--tag", "building=north", "--group-by", "floor", "--fields", "temp"]
    assert means(json.loads(site.run(*flags).stdout)) == floors
    assert means(json.loads(ringstore(*flags, "--broker", broker.address).stdout)) == floors
    table = csv.DictReader(site.run(*flags, "--format", "csv").stdout.splitlines())
    assert [(row["floor"], float(row["temp.max"])) for row in table] == [
        ("", 50), ("1", 10), ("2", 20), ("10", 30)]

    def chosen(tags, **more):
        return [one["device"] for one in client.get("points", tags=tags, **more)["devices"]]

    assert chosen("floor=2") == client.ids("devices", tags="floor=2") == ["r2", "r4"]
    assert chosen("floor=1,floor=2,building=north") == ["r1", "r2"]
    assert chosen("floor=,building=north") == client.ids(
        "devices", tags="floor=,building=north") == ["r5"]
    assert chosen("building=north", top="2,temp,max") == ["r5", "r3"]
    assert chosen("floor=99") == chosen("nothing=1") == []
    ranked = client.get("points", type="room", group_by="building", bottom="1,temp,min")["groups"]
    assert [(group["tags"], group["value"]) for group in ranked] == [({"building": "north"}, 10)]
    assert {row["device"] for row in csv.DictReader(
        site.run("export", "--tag", "floor=2").stdout.splitlines())} == {"r2", "r4"}
    assert [row["tags"] for row in csv.DictReader(site.run(
        "device", "list", "--tag", "building=south", "--format", "csv").stdout.splitlines())] == [
            "building=south,floor=2"]

    assert rows(client, "SELECT max(temp), floor FROM room WHERE building = 'south'") == [
        [START, 40, "2"]]
    [result] = results(client, "SELECT count(temp) FROM room WHERE floor =~ /^2$/ GROUP BY *")
    assert [series["tags"] for series in result["series"]] == [
        {"building": "north", "device": "r2", "floor": "2", "gateway": "east"},
        {"building": "south", "device": "r4", "floor": "2", "gateway": "west"}]
    assert rows(client, "SHOW TAG VALUES FROM room WITH KEY = floor WHERE building = 'south'") == [
        ["floor", "2"]]


def test_groups_go_on_in_the_next_reply(site):
    _, client = filled(site)
    request = {"group_by": "floor,building", "every": "1s", "fields": "temp"}
    whole = [(group["tags"], bucket) for group in client.get("points", **request)["groups"]
             for bucket in group["buckets"]]
    pieces, cursor = [], {}
    while cursor != {"cursor": None}:
        reply = client.get("points", limit=2, **request, **cursor)
        pieces += [(group["tags"], one) for group in reply["groups"] for one in group["buckets"]]
        cursor = {"cursor": reply["next"]}
    assert pieces == whole and len(whole) == 12


def test_a_field_in_the_place_of_a_tag_is_an_error(site):
    _, client = filled(site)
    for request in {"group_by": "state"}, {"tags": "state=on"}:
        assert '"state" is a field' in client.get("points", status=400,
                                                  **request)["error"]["message"]
    for clause in "GROUP BY state", "WHERE state::tag = 'on'", "WHERE state::tag != 'on'":
        assert '"state" is a field' in failure(client, f"SELECT mean(temp) FROM room {clause}")
    assert '"state" is a field' in failure(
        client, "SELECT max(t) FROM (SELECT mean(temp) AS t FROM room) GROUP BY state")
    assert rows(client,
                "SELECT mean(temp) FROM room WHERE state = 'on' GROUP BY other") == [[0, 25]]


def test_a_viewer_learns_nothing_of_other_tags(site):
    _, admin = filled(site)
    add_viewer(admin, "wanda", "west")
    admin.request("PATCH", "devices/r1", {"tags": {"secret": "1", "state": "hidden"}})
    viewer = Client(admin.port, site.run("user", "token", "wanda", "t").stdout.strip())
    assert means(viewer.get("points", group_by="building,secret")) == [
        ({"building": "south", "secret": ""}, [40])]
    assert viewer.get("points", tags="secret=1") == viewer.get("points", tags="unused=1")
    assert viewer.ids("devices", tags="building=north") == []
    assert rows(viewer, "SHOW TAG KEYS") == [["building"], ["device"], ["floor"], ["gateway"]]
    assert rows(viewer, "SHOW SERIES") == [["room,building=south,device=r4,floor=2,gateway=west"]]
    assert rows(viewer, "SELECT count(temp) FROM room WHERE state = 'on'") == [[0, 3]]
    [result] = results(viewer, "SELECT * FROM room LIMIT 1")
    assert "secret" not in result["series"][0]["columns"]


def test_changing_many_devices_on_a_single_server(mongod, site_on):
    site = site_on(mongod.uri)
    _, client = filled(site)
    assert site.run("device", "change", "--gateway", "east", "--tag", "owner=ann").stdout == \
        "Changed 3 devices.\n"
    site.run("device", "change", "--tagged", "floor=2", "--set-type", "hall", "--tag", "floor=")
    site.run("device", "change", "r1", "--type", "hall")
    assert client.ids("devices", type="hall") == ["r1", "r2", "r4"]
    assert rows(client,
                "SELECT count(temp) FROM hall WHERE owner = 'ann' AND floor = ''") == [[0, 3]]
    site.run("device", "change", "--all", "--tag", "")
    assert tags_of(site, "r3") == {}
    assert "no device" in site.run("device", "change", "--search", "zz", "--tag", "a=1",
                                   code=1).stderr
    assert "--all" in site.run("device", "change", "--tag", "a=1", code=2).stderr
    assert "NAME=VALUE" in site.run("device", "change", "r1", "--tag", "a", code=2).stderr
    site.run("device", "change", "r1", *(f"--tag=t{number}=1" for number in range(32)))
    assert "32 tags" in site.run("device", "change", "r1", "--tag", "more=1", code=2).stderr


def test_apply_sets_tags_and_a_merge_passes_them_on(site):
    _, client = filled(site)
    client.request("POST", "apply", {"changes": [
        {"change": "device", "id": "r1", "tags": {"floor": None, "serial": 17}},
        {"change": "device", "id": "r4", "type": "hall", "tags": {"wing": "b"}}]})
    site.run("device", "merge", "r4", "r1", "--yes")
    site.run("device", "rename", "r1", "new")
    assert client.get("devices/new")["tags"] == {
        "building": "north", "floor": "2", "serial": "17", "wing": "b"}
    assert rows(client, "SELECT count(temp) FROM room WHERE wing = 'b'") == [[0, 6]]


def test_an_alert_is_for_the_devices_that_have_its_tags_now(site):
    broker, _ = filled(site)
    site.run("device", "change", "r4", "--tag", "building=north")
    add_rules(site, [broker], MARKER,
              ("hot", "--tag", "building=north", "--tag", "floor=2", "--field", "temp", "--above",
               90))
    listener = Listener(broker)

    def heat(device, **changes):
        topic, payload = reading(device, temp=99, **changes)
        broker.publish([(topic, {key: payload[key] for key in ("at", "temp")})])

    def next_change():
        change = listener.next()
        return change["alert"], change["device"], change["state"]

    def is_known():
        heat("r4")
        return broker.counters["alerts_firing"] == 1

    heat("r1")
    wait_for(is_known, "the registry's tags")
    assert next_change() == ("hot", "r4", "firing")
    broker.publish([("site/east/north/new", {"at": {"floor": 2}, "temp": 99})])
    assert next_change() == ("hot", "new", "firing")
    site.run("device", "change", "r4", "--tag", "floor=3")
    assert next_change() == ("hot", "r4", "resolved")
    assert "all with building=north,floor=2" in site.run("alert", "list", "--format",
                                                         "table").stdout


def test_a_silence_is_watched_by_tag(site):
    broker, _ = filled(site)
    listener = Listener(broker)
    add_rules(site, [broker], ("quiet", "--tag", "building=south", "--silent", "1s"))
    assert listener.next()["device"] == "r4"
    assert broker.counters["alerts_firing"] <= 1


@pytest.mark.parametrize("preset, topic, payload, tags", [
    ("homeassistant", "homeassistant/sensor/loft/state", "21", {"domain": "sensor"}),
    ("thethingsstack", "v3/bees@ttn/devices/hive/up",
     {"end_device_ids": {"application_ids": {"application_id": "bees"}},
      "uplink_message": {"decoded_payload": {"kg": 31}}}, {"application": "bees"}),
    ("chirpstack", "application/17/device/a1/event/up",
     {"deviceInfo": {"applicationName": "Bees"}, "object": {"kg": 31}},
     {"application": "Bees", "application_id": "17"}),
    ("rtl_433", "rtl_433/events", {"model": "Acurite", "id": 4, "rain_mm": 1},
     {"model": "Acurite"}),
    ("victron", "N/c0619/battery/1/Soc", {"value": 80}, {"portal": "c0619", "service": "battery"})])
def test_presets_set_tags(preset, topic, payload, tags):
    payload = payload if isinstance(payload, str) else json.dumps(payload)
    done = ringstore("check", "--preset", preset, "--topic", topic, "--payload", payload)
    assert json.loads(done.stdout)["tags"] == tags


def test_the_user_of_owntracks_is_the_gateway(site):
    site.broker(preset="owntracks").store(
        [("owntracks/ann/phone", {"_type": "location", "lat": 50, "lon": 8})])
    record = site.db.devices.find_one()
    assert (record["_id"], record["gateway"], record["tags"]) == ("ann/phone", "ann",
                                                                  {"user": "ann"})
