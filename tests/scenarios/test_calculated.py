"""Fields with an `expr`, and recalculating stored ones."""
import json
import math

import pytest

from history import Asker
from site_under_test import ringstore
from stack.process import wait_for
from web import serving

MIDNIGHT, HOUR = 1747440000, 3600
DATATYPE = {
    "dew": {"expr": "243.12 * gamma / (17.62 - gamma)", "unit": "°C"},
    "gamma": {"type": "number", "expr": "ln(air.hum / 100) + 17.62 * temp / (243.12 + temp)"},
    "warm": {"expr": "temp > 20 AND state != 'off'"},
    "share": {"type": "integer", "expr": '100 * "parts.0" / "parts.1"'}}


def types_with(datatype):
    return [{"name": "room", "topic": "devices/{device}/data", "datatype": datatype}]


def fields_of(site, device="d"):
    return [{key: value for key, value in row.items() if key != "time"}
            for row in site.rows(device)]


def test_they_are_stored_like_any_other(site):
    broker, admin = serving(site, types_with(DATATYPE))
    broker.store(("devices/d/data", {"ts": MIDNIGHT + HOUR * index, **fields})
                 for index, fields in enumerate([
                     {"temp": "25", "air": {"hum": 60}, "state": "on", "dew": 99},
                     {"temp": 25},
                     {"temp": 25, "air": {"hum": None}},
                     {"temp": 25, "air": {"hum": 0}},
                     {"parts": [2, 3]},
                     {"parts": [2, 0]}]))
    gamma = math.log(0.6) + 17.62 * 25 / 268.12
    first, *rest = fields_of(site)
    assert first["dew"] == pytest.approx(243.12 * gamma / (17.62 - gamma)) and first["warm"] is True
    assert [{key: row[key] for key in DATATYPE if key in row} for row in rest] \
        == [{}, {}, {}, {"share": 67}, {}]
    assert site.db.rejects.count_documents({}) == 0
    # It ends with its input.
    [bucket] = Asker(broker).ask("d", stats=["durations"], fields=["dew"])["buckets"]
    assert list(bucket["fields"]["dew"]["durations"].values()) == [2 * HOUR]
    admin.request("POST", "/write", b"room,floor=1 temp=21,state=\"on\"")
    series = wait_for(lambda: site.db.devices.find_one({"tags.floor": "1"}), "the series")
    assert wait_for(lambda: fields_of(site, series["_id"]), "its point")[0]["warm"] is True


@pytest.mark.parametrize("expression, words", [
    ("a + 1", "circle"), ("b * 2", "circle"), ("temp +", "found EOF"), ("temp 2", "an operator"),
    ("mean(temp)", "no function mean"), ("pow(temp)", "two arguments"), ("'temp' + 1", "a text"),
    ("temp =~ /x/", "regular expression"), ("1 + (temp > 2)", "no number"), ("2m", "unit"),
    ("time + 1", "not its time"), ("temp --1", "minus"), ("1+" * 600 + "1", "at most 1000")])
def test_a_mistake_is_refused_with_its_cause(tmp_path, expression, words):
    path = tmp_path / "types.json"
    path.write_text(json.dumps({"types": types_with(
        {"a": {"expr": expression}, "b": {"expr": "a"}})}))
    said = ringstore("check", path, code=1).stderr
    assert words in said and "expr" in said


def test_check_shows_the_result(tmp_path):
    path = tmp_path / "types.json"
    path.write_text(json.dumps({"types": types_with({"sum": {"expr": "a + 0.2"}})}))
    assert "21.3" in ringstore("check", path, "-t", "devices/d/data", "-m", '{"a": 21.1}').stdout


def test_recalculate_corrects_an_offset_and_adds_a_field(site):
    broker, admin = serving(site)
    broker.store([("devices/d/data", {"ts": MIDNIGHT + HOUR * index, "air": {"temp": 20, "v": 1}})
                  for index in range(4)]
                 + [("devices/d/data", {"ts": MIDNIGHT + 4 * HOUR, "x": 1})])
    correct = ("device", "recalculate", "d", "--field", "air.temp", "--expr", "air.temp - 0.5",
               "--from", MIDNIGHT + 2 * HOUR)
    before = fields_of(site)
    assert "2 points would get" in site.run(*correct, "--dry-run").stdout
    site.run(*correct, code=1)
    assert fields_of(site) == before
    site.run(*correct, "--yes")
    assert fields_of(site) == before[:2] + [{"air": {"temp": 19.5, "v": 1}}] * 2 + [{"x": 1}]
    assert "air.temp = air.temp - 0.5" in site.run("audit").stdout

    order = {"field": "f", "expr": "air.temp * 1.8 + 32"}
    admin.request("POST", "devices/d/recalculate", order, status=400)
    assert admin.request("POST", "devices/d/recalculate", order, confirm="true").json["rewrite"][
        "calculated"] == 4
    assert [row.get("f") for row in fields_of(site)] == [68, 68, 67.1, 67.1, None]
    assert "nothing changes" in site.run("device", "recalculate", "--all", "--field", "f", "--expr",
                                         order["expr"], "--yes").stdout
    assert "an object" in site.run("device", "recalculate", "d", "--field", "air", "--expr", "1",
                                   "--yes", code=2).stderr
    assert "found EOF" in site.run(*correct[:6], "1 +", code=2).stderr
    site.run("verify")


def test_recalculate_keeps_rollups_and_points_in_agreement(site):
    broker = site.broker(page_points=10, ring_pages=10)
    broker.store([("devices/d/data", {"ts": MIDNIGHT + 600 * index, "temp": 20})
                  for index in range(288)] + [("devices/d/data", "{broken")])
    command = ("device", "recalculate", "d", "--yes", "--expr", "temp + 1", "--field")
    assert "before 2025-05-18T08:00:00" in site.run(*command, "temp", code=2).stderr
    site.run(*command, "temp", "--from", "2025-05-18T08:00")
    site.run(*command, "more")
    broker.store([("devices/d/data", {"ts": MIDNIGHT + 600 * index, "other": 1})
                  for index in range(288, 500)])
    days = Asker(broker).ask("d", every="1d", stats=["sum"], to=MIDNIGHT + 48 * HOUR)["buckets"]
    assert [day["fields"] for day in days] == [
        {"temp": {"sum": 144 * 20}},
        {"temp": {"sum": 144 * 20 + 96}, "more": {"sum": 96 * 22 + 4 * 21}}]
    assert site.db.rejects.count_documents({}) == 1
    site.run("verify")
