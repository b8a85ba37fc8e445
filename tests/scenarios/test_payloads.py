"""Messages in the shapes that real devices send. The expected results are model-labelled."""
import datetime
import json
from pathlib import Path

import pytest

from site_under_test import flatten

LINES = (Path(__file__).parent / "data/payload_cases.jsonl").read_text().splitlines()
CASES = list(map(json.loads, LINES))
PRESETS = {"shelly-gen1": "shelly", "shelly-gen2": "shelly", "ha-statestream": "homeassistant",
           "things-stack": "thethingsstack"}
FORMATS = {"generic": "json", "senml": "senml", "influx-line": "influx", "nmea": "nmea",
           "csv": "csv", "cbor": "cbor", "esp32-cam": "file"}
NUMBERS = {"total": "number", "rate": "number", "mod": "number", "ok": "boolean"}
WEATHER = {"datatype": {"temp": "number", "hum": "number", "hpa": "number"}}
SETTINGS = {
    "numbers-as-strings": {"datatype": NUMBERS},
    "latin1-with-charset": {"charset": "ISO-8859-1"},
    "location-zero-zero": {"kind": "location"},
    "location-out-of-range": {"kind": "location"},
    "tb-batch-out-of-order": {},
    "csv-arduino-line": WEATHER,
    "csv-decimal-comma": WEATHER,
    "csv-campbell-rows": {"columns": ["time", "record", "batt", "flux"], "zone": "-07:00"},
}
ZONES = {"tasmota-sensor-local-time": "Europe/Berlin", "rtl433-event": "America/Chicago",
         "tasmota-state-repeated-hour": "Europe/Berlin", "rtl433-repeat": "America/Chicago"}


def payload_of(case):
    return bytes.fromhex(case["payload_hex"]) if "payload_hex" in case else case["payload"]


def spell_time(time):
    if abs(time - datetime.datetime.utcnow()) < datetime.timedelta(minutes=10):
        return "arrival"
    return time.isoformat(timespec="milliseconds") + "Z"


def points_of(site, device):
    points = [{"time": spell_time(row["time"]), "fields": flatten(row)}
              for row in site.rows(device)]
    for point in points:
        point["fields"].pop("image.id", None)
    return points


def needs_own_type(case):
    return case["family"] in FORMATS or case["name"] in SETTINGS


@pytest.mark.both_forms
def test_formats(site):
    cases = list(filter(needs_own_type, CASES))
    broker = site.broker([{"name": case["name"], "topic": case["name"] + "/{device}",
                           "format": FORMATS.get(case["family"], "json"),
                           **SETTINGS.get(case["name"], {})} for case in cases])
    broker.store([(f"{case['name']}/{case['name']}", payload_of(case)) for case in cases])
    for case in cases:
        assert points_of(site, case["name"]) == case["expect"].get("points", []), case["name"]
        reject = site.db.rejects.find_one({"device": case["name"], "partial": False})
        assert bool(reject) == ("reject" in case["expect"]), case["name"]
    assert broker.counters["ignored"] == sum("ignore" in case["expect"] for case in cases)


@pytest.mark.parametrize("case", [case for case in CASES if not needs_own_type(case)],
                         ids=lambda case: case["name"])
@pytest.mark.both_forms
def test_presets(site, case):
    if site.form == "bridge" and case["family"] == "thingsboard":
        pytest.skip("it needs the publisher's client id")
    broker = site.broker(preset=PRESETS.get(case["family"], case["family"]),
                         zone=ZONES.get(case["name"]))
    broker.wait_for_database("up")
    is_repeat = case["name"] == "rtl433-repeat"
    broker.publish([(case["topic"], payload_of(case))] * (1 + is_repeat), client_id="meter-12",
                   retain=case.get("retain", False))
    assert broker.stop() == 0
    stored = [{"device": record["_id"], **point} for record in site.db.devices.find().sort("_id")
              for point in points_of(site, record["_id"])]
    expect = case["expect"]
    wanted = [{"device": expect.get("device"), **point} for point in expect.get("points", [])]
    if expect.get("partial"):
        for point, model in zip(stored, wanted):
            point["fields"] = {name: point["fields"].get(name) for name in model["fields"]}
    assert stored[is_repeat:] == sorted(wanted, key=lambda point: point["device"])
    assert len(stored) == len(wanted) + is_repeat
    assert site.db.rejects.count_documents({}) == ("reject" in expect)
