"""Devices that chance to have one id, and ids with a slash."""
import json

import pytest

from site_under_test import flatten, ringstore
from stack.process import wait_for


def contents(site):
    return {device: [flatten(row) for row in site.rows(device)]
            for device in site.db.devices.distinct("_id")}


def uplink(application, v):
    return f"v3/{application}/devices/tank/up", {"uplink_message": {"decoded_payload": {"v": v}}}


def test_the_first_source_keeps_an_id(site):
    broker = site.broker([{"name": "own", "topic": "own/{device}"}],
                         preset="homeassistant,thethingsstack,tasmota,esphome,rtl_433")
    messages = [("hass/sensor/kitchen/state", "1"), ("hass/number/kitchen/state", "2"),
                uplink("farm", 3), uplink("town", 4), ("tele/plug/SENSOR", {"v": 5}),
                ("plug/sensor/v/state", "6"), ("own/plug", {"v": 7}), ("own/safe", {"v": 8}),
                *[("rtl_433/eve/events", {"model": name, "v": 9}) for name in ("plug", "safe")]]
    broker.store(messages)
    broker.restart().store(reversed(messages))
    assert contents(site) == {
        "kitchen": [{"state": 1}] * 2, "homeassistant/number/kitchen": [{"state": 2}] * 2,
        "tank": [{"v": 3}] * 2, "thethingsstack/town/tank": [{"v": 4}] * 2,
        "plug": [{"v": v} for v in (5, 7, 7, 5)], "esphome/plug": [{"v": 6}] * 2,
        "safe": [{"v": 8}] * 2, "rtl_433/plug": [{"v": 9}] * 2, "rtl_433/safe": [{"v": 9}] * 2}
    site.run("device", "remove", "kitchen", "--yes")
    broker.store(messages[1:2])
    assert len(site.rows("homeassistant/number/kitchen")) == 3


def test_a_device_from_before_sources_keeps_its_id(site):
    broker = site.broker(preset="tasmota,esphome")
    broker.store([("tele/plug/SENSOR", {"v": 1})])
    broker.stop()
    site.db.devices.update_many({}, {"$unset": {"source": 1}})
    broker.start().store([("plug/sensor/v/state", "2"), ("tele/plug/SENSOR", {"v": 3})])
    assert (site.values("plug"), site.values("esphome/plug")) == ([1, 3], [2])
    assert site.db.devices.find_one({"_id": "plug"})["source"] == "tasmota"


def test_nothing_blends_while_the_registry_is_out_of_reach(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(preset="tasmota,esphome")
    broker.store([("tele/plug/SENSOR", {"v": 1})])
    broker.stop()
    mongod.kill()
    broker.start().publish([("plug/sensor/v/state", "2"), ("tele/plug/SENSOR", {"v": 3})])
    wait_for(lambda: broker.counters["devices_active"], "a block")
    mongod.start()
    broker.settle()
    assert contents(site) == {"plug": [{"v": 1}, {"v": 3}], "esphome/plug": [{"v": 2}]}


def test_an_imported_device_takes_the_type_of_its_messages(site):
    path = site.folder / "old.csv"
    path.write_text("time,v\n2025-01-01T00:00Z,1\n")
    site.run("import", path, "--device", "plug")
    site.broker(preset="tasmota").store([("tele/plug/SENSOR", {"v": 2})])
    reply = json.loads(site.run("query", "--type", "tasmota", "--last", 5).stdout)
    assert [point["fields"]["v"] for point in reply["devices"][0]["points"]] == [2, 1]


def test_a_types_condition_does_not_swallow_a_table(tmp_path):
    path = tmp_path / "track.csv"
    flags = ["import", path, "--preset", "owntracks", "--device", "van", "--dry-run"]
    path.write_text("time,lat,lon\n2025-01-01T00:00Z,48,11\n")
    assert '"lat":48' in ringstore(*flags).stdout
    path.write_text("time,lat,lon,_type\n2025-01-01T00:00Z,48,11,waypoint\n")
    assert '"when"' in ringstore(*flags, code=1).stderr


def test_zigbee2mqtt_tells_a_device_from_an_endpoints_copy(site):
    site.broker(preset="zigbee2mqtt").store(
        (f"zigbee2mqtt/{name}", {"v": 1, **more}) for name, more in [
            ("meter/l1", {}), ("lamp", {}), ("lamp/l1", {}), ("lamp/l2", {"linkquality": 9})])
    assert list(contents(site)) == ["lamp", "lamp/l2", "meter/l1"]


@pytest.mark.parametrize("preset, topic, payload, field", [
    ("tasmota", "stat/barn/fan/POWER2", "ON", "POWER2"),
    ("tasmota", "barn/fan/tele/STATE", '{"v": 1}', "v"),
    ("shelly", "shellies/barn/fan/relay/0", "on", "relay.0"),
    ("shelly", "shellies/barn/fan/temperature", "40", "temperature"),
    *[("shelly", f"{base}barn/fan/events/rpc", '{"method": "NotifyStatus", "params": {"v": 1}}',
       "v") for base in ("", "shellies/")]])
def test_an_id_with_a_slash(preset, topic, payload, field):
    point = json.loads(ringstore("check", "--preset", preset, "-t", topic, "-m", payload).stdout)
    assert (point["device"], list(point["fields"])) == ("barn/fan", [field])
