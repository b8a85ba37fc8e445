"""What presets make of topics beside the usual ones, and of devices that say they are offline."""
import json

import pytest

from history import Asker
from site_under_test import NOWHERE, ringstore
from stack.process import wait_for
from wire import Publisher

TAKEN = [
    ("shelly", "shellies/pir/status", {"motion": True, "timestamp": 1747476000}, "pir",
     {"status.motion": True, "status.timestamp": 1747476000}),
    ("shelly", "shellies/plug/relay/0", "overpower", "plug", {"relay.0": False}),
    ("tasmota", "stat/plug/POWER", "ON", "plug", {"POWER": "ON"}),
    ("tasmota", "stat/plug/POWER12", "OFF", "plug", {"POWER12": "OFF"}),
    ("tasmota", "plug/stat/POWER1", "AN", "plug", {"POWER1": "AN"}),
    ("tasmota", "plug/tele/SENSOR", {"T": 1}, "plug", {"T": 1}),
    ("tasmota", "tele/hub/4A21/SENSOR", {"T": 1}, "hub/4A21", {"T": 1}),
    ("esphome", "hall/climate/ac/mode/state", "cool", "hall", {"ac.mode": "cool"}),
    ("esphome", "hall/cover/blind/position/state", "40", "hall", {"blind.position": 40}),
    ("openmqttgateway", "home/gw/LORAtoMQTT", {"id": "n1", "v": 1}, "n1", {"v": 1}),
    ("openmqttgateway", "home/gw/LORAtoMQTT", {"v": 1}, "gw", {"v": 1}),
    ("openmqttgateway", "home/gw/LORAtoMQTT/n2", {"id": "n1"}, "n2", {"id": "n1"}),
    ("rtl_433", "rtl_433/events", {"model": "M", "channel": 2, "v": 1}, "M/2", {"v": 1}),
    ("rtl_433", "rtl_433/events", {"model": "M", "id": 7, "channel": 2}, "M/7", {"channel": 2}),
    ("rtl_433", "rtl_433/events", {"model": "M", "v": 1}, "M", {"v": 1}),
    ("zigbee2mqtt", "zigbee2mqtt/floor/1", {"v": 1}, "floor/1", {"v": 1}),
    ("zigbee2mqtt", "zigbee2mqtt/hall/lamp", {"v": 1}, "hall/lamp", {"v": 1})]
LEFT = [
    ("shelly", "shellies/plus/status/switch:0", {"v": 1}), ("tasmota", "stat/p/RESULT", {"v": 1}),
    ("tasmota", "stat/p/POWERONSTATE", "3"),
    ("zigbee2mqtt", "zigbee2mqtt/lamp/state", "ON"), ("zigbee2mqtt", "zigbee2mqtt/lamp/x", "5")]
OFFLINE = [
    ("tasmota", "tele/d/LWT", "Offline"), ("shelly", "shellies/d/online", "false"),
    ("shelly", "d/online", "false"), ("esphome", "d/status", "offline"),
    ("homie", "homie/5/d/$state", "lost"),
    ("zigbee2mqtt", "zigbee2mqtt/d/availability", {"state": "offline"}),
    ("owntracks", "owntracks/u/d", {"_type": "lwt", "tst": 1747476000})]


def check(preset, topic, payload, code=0):
    return ringstore("check", "--preset", preset, "-t", topic, "-m",
                     payload if isinstance(payload, str) else json.dumps(payload), code=code)


@pytest.mark.unsanitized
def test_topics():
    for *message, device, fields in TAKEN:
        point = json.loads(check(*message).stdout)
        assert (point["device"], point["fields"]) == (device, fields), message
    for message in LEFT:
        assert "reject" not in check(*message, code=1).stderr, message
    for message in OFFLINE:
        assert "d as off" in check(*message).stderr, message


def wait_for_status(site, status):
    wait_for(lambda: site.db.devices.find_one({"_id": "d", "status": status}), status)


@pytest.mark.threads
@pytest.mark.both_forms
def test_a_device_that_says_it_is_offline(site):
    broker = site.broker(preset="tasmota,esphome", live="true")
    statuses = broker.subscribe("ringstore/v1/status/d")
    broker.store([("tele/d/SENSOR", {"v": 1}), ("tele/d/LWT", "Offline")])
    wait_for_status(site, "off")
    with Publisher(broker.port, client_id="d") as device:
        device.publish([("tele/d/LWT", "Online")])
        wait_for_status(site, "on")
        assert [statuses.next().payload for _ in range(2)] == [b"off", b"on"]
        broker.stop()
    broker.restart(mongodb_uri=NOWHERE).publish([("tele/d/LWT", "Offline")])
    broker.wait_for_counter("ignored", 1)
    broker.restart(mongodb_uri=site.uri)
    wait_for_status(site, "off")
    broker.restart().store([("tele/d/SENSOR", {"v": 2})])
    wait_for_status(site, "on")
    assert site.db.rejects.count_documents({}) == 0


def test_victron_is_kept_alive_and_a_wrong_clock_shows(site):
    broker = site.configure(victron_keepalive="c0619ab1", page_points=2, page_encoding="packed")
    keepalives = broker.start().subscribe("R/#")
    broker.store([("devices/d/data", {"time": time, "v": 1}) for time in (5, "17.05.25", 6)])
    answer = Asker(broker).ask("d", {"from": 0})
    assert [point["_clock"] for point in answer["points"]] == [5, "17.05.25", 6]
    assert "_clock" in answer["warnings"][0]
    assert keepalives.next().topic == "R/c0619ab1/keepalive"


def test_check_says_what_is_wrong_with_a_time():
    for time, advice in (("17.05.2025 10:00", "date_order"), (5, "clock_earliest")):
        done = ringstore("check", "-t", "devices/d/data", "-m", json.dumps({"time": time, "v": 1}))
        assert advice in done.stderr and json.loads(done.stdout)["_clock"] == time
