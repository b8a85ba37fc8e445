"""Readings that only look like repeats, and those of wrong clocks."""
import csv
import datetime
import json
import time
import zoneinfo

import pytest

from history import Asker
from influx import rows
from mishaps import befall
from site_under_test import EPOCH, numbered, timed
from stack.process import wait_for
from statistics_model import spell
from web import serving

T = 1700000000


def at_one_time(values):
    return [{"ts": T, "v": value} for value in values]


def seconds(row):
    return (row["time"] - EPOCH).total_seconds()


def local(offset_s):
    return spell((time.time() + offset_s) * 1000)[:19]


@pytest.mark.parametrize("options", [{"page_points": 1}, {}, {"flush_interval": "1h"}], ids=str)
def test_returns_and_equal_pulses_are_kept_and_resends_are_not(site, options):
    broker = site.broker(**options)
    door = [("devices/door/data", point) for point in at_one_time([1, 0] * 5)]
    pulses = [("devices/pulses/data", at_one_time([1, 1, 1]))]
    swing = [("devices/swing/data", at_one_time([1, 0, 1, 0]))]
    parts = [("devices/parts/data", {"ts": T, "v": 1}), ("devices/parts/data", {"ts": T, "w": 1})]
    moved_on = [("devices/on/data", point)
                for point in [*at_one_time([1, 0]), {"ts": T + 1, "v": 2}]]
    broker.publish(door + door[-1:] + (pulses + swing + parts + moved_on) * 2)
    expected = {"door": [1, 0] * 5, "pulses": [1] * 3, "swing": [1, 0] * 2, "parts": [1, None],
                "on": [1, 0, 2]}
    for _ in ("as they come", "after a restart"):
        asker = Asker(broker)
        assert {device: [point["fields"].get("v") for point in asker.all(device, {"after": -1})]
                for device in expected} == expected
        broker.restart().publish(door[-1:] + pulses + swing + parts + moved_on)


def test_equal_pulses_outlast_an_export_and_a_value_returns_after_its_end(site):
    site.broker().store([("devices/d/data", at_one_time([1, 1, 1]))]
                        + [("devices/e/data", point) for point in at_one_time([1, None, 1])])
    assert [row.get("v") for row in site.rows_and_markers("e")] == [1, None, 1]
    (site.folder / "d.jsonl").write_text(site.run("export", "d", "--format", "jsonl").stdout)
    for _ in range(2):
        site.run("import", site.folder / "d.jsonl", "--device", "copy")
        assert site.values("copy") == [1, 1, 1]


def test_quoted_numbers_count_on_every_front(site):
    broker, admin = serving(site, page_points=2)
    broker.store([("devices/d/data", {"ts": T + second, "v": v})
                  for second, v in enumerate([1, 2, "3", "4.5", "007", "9.5"])] + timed("e", [5]))
    asker = Asker(broker)
    [bucket] = asker.all("d", {"every": "all"}, "buckets")
    assert bucket["fields"]["v"] == {"count": 5, "min": 1, "max": 9.5, "mean": 4, "sum": 20}
    top = asker.ask(None, top={"count": 1, "field": "v", "stat": "last"})
    assert top["devices"][0]["device"] == "d"
    where = "FROM \"default\" WHERE device = 'd'"
    assert rows(admin, f"SELECT sum(v), median(v) {where}") == [[0, 20, 3]]
    assert rows(admin, f"SELECT mean(v) {where} AND v > 2.5") == [[0, 17 / 3]]
    assert [row[1] for row in rows(admin, f"SELECT v {where}")] == [1, 2, 3, 4.5, None, 9.5]
    # As 0.2.0 summed a page up.
    site.db.pages.update_one({"device": "d", "pn": 1},
                             {"$set": {"summary": {}}, "$pop": {"sameness": 1}})
    site.run("verify")
    reply = json.loads(site.run("query", "d", "--every", "all").stdout)
    assert reply["buckets"][0]["fields"] == bucket["fields"]


def test_zones_follow_the_systems_tzdata(site):
    names = ["America/Mexico_City", "Africa/Cairo", "America/Asuncion", "Asia/Almaty",
             "America/Nuuk", "Australia/Lord_Howe", "Europe/Dublin", "Asia/Kolkata"]
    days = [datetime.datetime(year, month, day, tzinfo=datetime.timezone.utc)
            for year in (1995, 2025, 2051) for month in (1, 3, 4, 7, 10) for day in (2, 28)]
    site.broker([{"name": "any", "topic": "devices/{device}/data", "clock_earliest": "1990-01-01",
                  "clock_ahead": "36500d"}]).store(
        ("devices/d/data", {"ts": day.isoformat(), "v": 1}) for day in days)
    for name in names:
        table = site.run("export", "d", "--zone", name.lower(), "--from", "1990-01-01").stdout
        assert [row["time"].replace("Z", "+00:00") for row in csv.DictReader(table.splitlines())] \
            == [day.astimezone(zoneinfo.ZoneInfo(name)).isoformat(timespec="milliseconds")
                for day in days], name
    for name in ("../zoneinfo/UTC", "localtime", "Europe", "zone.tab"):
        assert "unknown time zone" in site.run("export", "d", "--zone", name, code=2).stderr


def test_a_local_clock_gets_its_offset_from_its_arrivals(site):
    broker = site.broker([{"name": "logger", "topic": "log/{device}"}], preset="tasmota,rtl_433")
    broker.store([("tele/pump/STATE", {"Time": local(3600), "v": 0}),
                  ("rtl_433/ny/events", {"time": local(-5 * 3600), "model": "m", "id": 1, "v": 0}),
                  ("tele/nepal/STATE", {"Time": local(5.75 * 3600 + 100), "v": 0}),
                  ("log/late", {"time": local(-3600), "v": 0})])
    broker.restart().store([("tele/pump/STATE", {"Time": local(3600 - 1500), "v": 1})])
    ages = {device: [time.time() - seconds(row) for row in site.rows(device)]
            for device in ("pump", "m/1", "nepal", "late")}
    assert ages == {device: pytest.approx(age, abs=90) for device, age in {
        "pump": [0, 1500], "m/1": [0], "nepal": [-100], "late": [3600]}.items()}
    broker.restart(zone="UTC").store([("tele/set/STATE", {"Time": local(3600), "v": 0})])
    assert seconds(site.rows("set")[0]) == pytest.approx(time.time() + 3600, abs=90)


@pytest.mark.unsanitized
@pytest.mark.parametrize("shift_s", [-3 * 86400, 7200, "1970"])
@pytest.mark.parametrize("restarts", [False, True])
def test_any_step_of_the_clock_is_corrected(mongod, site_on, shift_s, restarts):
    site = site_on(mongod.uri)
    mongod.kill()
    broker = site.configure()
    mishaps = befall(broker)
    mishaps.clock_shift_s = 100 - int(time.time()) if shift_s == "1970" else shift_s
    began = time.time()
    broker.start().publish(numbered("d", range(3)))
    broker.wait_for_counter("devices_active", 1)
    if restarts:
        broker.kill()
    mishaps.clock_shift_s = 0
    if restarts:
        broker.start()
    broker.publish(numbered("d", [3]))
    mongod.start()
    broker.settle()
    assert site.values("d") == list(range(4))
    assert all(began - 2 < seconds(row) < time.time() + 2 for row in site.rows("d"))


def test_neither_an_early_nor_a_late_point_is_the_last(site):
    broker, admin = serving(site, flush_interval="0")
    now = int(time.time())
    broker.store([("devices/d/data", {"ts": now + ahead, "lat": lat, "lon": 1}) for ahead, lat in
                  [(-20, 1), (80000, 2)]] + [("devices/ahead/data", {"ts": now + 3600 + v, "v": v})
                                             for v in range(2)])
    wait_for(lambda: time.time() > now + 1, "the next second")
    now = int(time.time()) + 1
    broker.store([("devices/d/data", {"ts": now, "lat": 3, "lon": 1}),
                  ("devices/d/data", {"ts": now - 86400, "lat": 4, "lon": 1})])
    asker = Asker(broker)
    assert asker.ask("d", latest=True)["latest"]["lat"]["value"] == 3
    assert asker.ask("ahead", latest=True)["latest"]["v"]["value"] == 1
    record = wait_for(lambda: site.db.devices.find_one({"_id": "d", "datafifo.end": 4}), "its end")
    assert (seconds(record["datafifo"]), record["position"]["lat"]) == (now, 3)
    assert admin.ids("devices", silent="1h") == []
    site.run("delete", "d", "--from", now - 1, "--to", now + 90000, "--yes")
    device = next(each for each in admin.get("devices")["devices"] if each["id"] == "d")
    assert device["datafifo"]["time"] < spell((now - 19) * 1000) and device["position"]["lat"] == 1


def test_what_lies_before_the_ring_is_not_passed_off(site):
    broker, admin = serving(site, page_points=5, ring_pages=2)
    broker.store(("devices/d/data", {"ts": T + v, "v": v, "door": "shut", "mode": v > 25,
                                     **({"new": 1} if v > 27 else {})}) for v in range(30))
    latest = Asker(broker).ask("d", latest=True)["latest"]
    assert "since" not in latest["door"] and latest["mode"]["since"] == spell((T + 26) * 1000)
    done = site.run("export", "d", "--from", T, code=1)
    assert spell((T + 20) * 1000)[:19] in done.stderr or spell((T + 19) * 1000)[:19] in done.stderr
    assert site.run("export", "d", "--from", T + 20).stdout.count("\n") == 11
    assert site.run("export", "d").stdout.count("\n") == 11
    admin.request("GET", "devices/d/points", status=400, format="csv", **{"from": T})
