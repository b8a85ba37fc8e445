"""Meters with glitches, resets and gaps: ring, rollups and every front against the model.

The cases of data/answer_cases.jsonl are model-labelled."""
import csv
import json
import random
from pathlib import Path

import pytest

import statistics_model as model
from history import Asker
from rollup_model import DAY, MINUTE, check
from stack.process import wait_for
from statistics_model import HOUR, nearly
from web import serving
from wire import Publisher

LINES = (Path(__file__).parent / "data/answer_cases.jsonl").read_text().splitlines()
START = 1743120000000
TINY_RING = {"page_points": 5, "ring_pages": 2}


def readings(device, values, step=HOUR, start=START, name="v"):
    return [(f"devices/{device}/data", {"ts": start + index * step, name: value})
            for index, value in enumerate(values)]


def total(asker, device, statistic="increase", name="v", **more):
    request = {"from": START, "to": START + 100 * DAY, "stats": [statistic], **more}
    return asker.all(device, request, "buckets")[0]["fields"][name][statistic]


def has_all(found, wanted):
    if isinstance(wanted, dict):
        return all(key in found and has_all(found[key], part) for key, part in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(has_all, found, wanted))
    return found == wanted


def plain_type(**more):
    return [{"name": "plain", "topic": "devices/{device}/data", **more}]


@pytest.mark.parametrize("ring", [{}, {"page_points": 1, "ring_pages": 1}], ids=["ring", "rollups"])
def test_reported_cases(site, ring):
    broker = site.broker(plain_type(), preset="tasmota", **ring)
    asker = Asker(broker)
    for case in map(json.loads, LINES):
        broker.store(map(tuple, case["publish"]))
        reply = asker.ask(case["device"], case["request"])
        assert has_all(reply, case["expect"]) and "warnings" not in reply, (case["name"], reply)


@pytest.mark.parametrize("step", [MINUTE, 25 * MINUTE, DAY])
def test_the_rules(site, step):
    cases = [("v", [100, 104, 0, 0, 0, 110], 10), ("v", [100, *[0] * 40, 101], 1),
             ("v", [100, 1, 2, 3, 4, 5, 101], 1), ("v", [100, 1, 2, 3, 4, 5, 6, 101], 101),
             ("v", [140, 140.5, 52428.5, 140.5, 141], 1), ("v", [140, 52428, 52428, 141], 1),
             ("v", [140, 52428, 52429], 52289), ("v", [500, 520, 5, 30], 50),
             ("v", [500, 520, 5], 20), ("v", [100, 99.9, 101], 1), ("v", [0, 5, 0, 0.25], 5.25),
             ("today", [0.5, 0, 1.5], 1.5), ("pulses", [4294967200, 504], 600),
             ("pulses", [4294967200, 0, 4294967290, 4], 100), ("pulses", [3000, 5, 6], 6),
             ("v", [0, 0, 2410, 2410, 2412, 2414], 4), ("v", [0, 0, 5, 5, 6], 6),
             ("v", [140, 140.5, 52428.5, 0, 0, 141, 142], 2), ("v", [140, 0, 52428, 0, 141], 1),
             ("v", [140, 52428, 3, 141], 1)]
    broker = site.broker(plain_type(datatype={
        "today": {"type": "number", "kind": "daily_counter"},
        "pulses": {"type": "number", "kind": "counter", "wrap": 4294967296}}), **TINY_RING)
    asker = Asker(broker)
    for number, (name, values, _) in enumerate(cases):
        broker.store(readings(number, values, step, name=name))
    for _ in ("from the ring", "from the rollups"):
        assert [total(asker, str(number), name=case[0]) for number, case in enumerate(cases)] \
            == [case[2] for case in cases]
        for number in range(len(cases)):
            broker.store(readings(number, range(20), start=START + 99 * DAY, name="other"))
    assert json.loads(site.run("query", "12", "--stats", "increase", "--fields", "pulses").stdout)[
        "buckets"][0]["fields"]["pulses"]["increase"] == 600
    assert total(asker, "7", "delta") == -470


def invent_meter(dice, count):
    clock, kwh, dark, points = START, 5000, 0, []
    for _ in range(count):
        clock += dice.choice([MINUTE, 10 * MINUTE, HOUR - clock % HOUR, 5 * HOUR])
        kwh = 0.25 if dice.random() < 0.02 else kwh + dice.randrange(40) / 4
        dark = dark - 1 if dark else dice.choice([0] * 25 + [1, 3, 12])
        sent = 0 if dark else dice.choice([kwh] * 20 + [kwh * 31 / 32, 65535, 1.5, str(kwh), None])
        fields = {"kwh": sent, "w": dice.choice([0, 10, 350, "200.5", None])}
        points.append((clock, {name: value for name, value in fields.items()
                               if dice.random() < 0.9} or {"w": 0}))
    return points


@pytest.mark.parametrize("seed", [1, 2])
def test_seeded_glitches_in_any_range_and_on_every_front(site, seed):
    dice = random.Random(seed)
    points = invent_meter(dice, 900)
    broker, admin = serving(site, [
        {"name": "wraps", "topic": "wraps/{device}", "datafifo": {"m": 10, "n": 4}},
        {"name": "keeps", "topic": "keeps/{device}", "datafifo": {"m": 10, "n": 0}},
        {"name": "bare", "topic": "bare/{device}", "rollups": "none"}])
    for name in ("wraps", "keeps", "bare"):
        broker.store((f"{name}/{name}", {"ts": ms, **fields}) for ms, fields in points)
    asker = Asker(broker)
    asker.hurry()
    stats = ["count", "max", "last", "increase", "delta", "integral", "changes"]
    for _ in range(40):
        low = dice.randrange(START // HOUR, points[-1][0] // HOUR) * HOUR
        request = {"from": low, "to": low + dice.choice([1, 24, 200]) * HOUR, "stats": stats,
                   "every": dice.choice(["1h", "1d", "all"]), "limit": dice.choice([3, 1000]),
                   "fields": dice.choice([["kwh"], ["kwh", "w"]])}
        for name in ("wraps", "keeps", "bare"):
            assert not check(asker, name, [points], request)
    request = {"from": START, "to": START + 30 * DAY, "every": "1d", "stats": ["increase"]}
    expected = model.buckets([points], request)
    assert admin.get("devices/wraps/points", **{**request, "stats": "increase"})["buckets"] \
        == nearly(expected)
    table = site.run("query", "wraps", "--from", START, "--to", request["to"], "--every", "1d",
                     "--stats", "increase", "--format", "csv").stdout
    assert [float(row["kwh.increase"]) for row in csv.DictReader(table.splitlines())] \
        == nearly([bucket["fields"]["kwh"]["increase"] for bucket in expected])
    site.run("verify")


@pytest.mark.parametrize("ring", [{}, TINY_RING], ids=["ring", "rollups"])
def test_the_step_to_a_merged_meter_is_no_rise(site, ring):
    broker = site.broker(**ring)
    broker.store(readings("old", range(1200, 1231), 10 * MINUTE)
                 + readings("new", range(9000, 9021), 10 * MINUTE, START + 305 * MINUTE))
    site.run("device", "merge", "old", "new", "--yes")
    asker = Asker(broker)
    assert [total(asker, "new", statistic) for statistic in ("increase", "delta")] == [50, 50]
    assert total(asker, "new", **{"from": START + 5 * HOUR}) == 20
    site.run("verify")


@pytest.mark.parametrize("ring", [{}, {"page_points": 2, "ring_pages": 1}], ids=["ring", "rollups"])
def test_a_value_ends_when_its_device_misses_three_intervals(site, ring):
    broker = site.broker(plain_type(datafifo={"interval": "10m"}), **ring)
    broker.store(readings("d", [600, 600], 10 * MINUTE)
                 + readings("d", [0, 0, 0, 60], 10 * MINUTE, START + 5 * HOUR))
    asker = Asker(broker)
    assert total(asker, "d", "integral") == 400 + 30
    assert total(asker, "d", "integral", **{"from": START + HOUR}) == 30
    assert total(asker, "d", "count") == 6


def test_an_end_is_stored_once_and_is_no_reading(site):
    broker = site.broker(preset="homeassistant,tasmota", live="true")
    states = ["unavailable", "5", "unavailable", "unknown", "7", "unavailable"]
    broker.store([("hass/sensor/tank/state", state) for state in states]
                 + [("tele/never/LWT", "Offline"), ("hass/sensor/nothing/state", "unavailable")])
    broker.restart().store([("hass/sensor/tank/state", "unavailable")])
    assert [row.get("state") for row in site.rows_and_markers("tank")] == [5, None, 7, None]
    assert site.db.devices.distinct("_id") == ["tank"]
    asker = Asker(broker)
    assert [point["fields"] for point in asker.all("tank", {"last": 2})] \
        == [{"state": 7}, {"state": 5}]
    assert asker.all("tank", {"s": 1, "e": 1})[0]["fields"] == {"state": 5}
    assert asker.ask("tank", latest=True)["latest"]["state"]["value"] == 7
    assert site.run("export", "tank", "--format", "jsonl").stdout.count("\n") == 2


@pytest.mark.parametrize("name, lines", [
    ("history.csv", ["entity_id,state,last_changed"] + [
        f"{domain}.heat,{state},2025-03-28T{hour:02}:00:00Z" for domain, state, hour in [
            ("sensor", "unknown", 0), ("sensor", 200, 0), ("sensor", "unavailable", 1),
            ("sensor", "unknown", 2), ("sensor", 0, 11), ("number", 7, 0)]]),
    ("messages.log", [f"{START // 1000 + 3600 * hour} hass/{domain}/heat/state {state}"
                      for domain, state, hour in [("sensor", 200, 0), ("sensor", "unavailable", 1),
                                                  ("sensor", 0, 11), ("number", 7, 0)]])])
def test_an_import_keeps_ends_and_sources(site, name, lines):
    (site.folder / name).write_text("\n".join(lines))
    for _ in range(2):
        site.run("import", site.folder / name, "--preset", "homeassistant")
        assert [row.get("state") for row in site.rows_and_markers("heat")] == [200, None, 0]
    broker = site.broker(preset="homeassistant")
    assert total(Asker(broker), "heat", "integral", "state") == 200
    broker.store([("hass/number/heat/state", "8")])
    assert [row["state"] for row in site.rows("homeassistant/number/heat")] == [7, 8]


def test_a_disconnect_turns_off_what_the_client_had_announced(site):
    broker = site.broker(preset="tasmota")
    with Publisher(broker.port, client_id="plug") as plug:
        plug.publish([("tele/barn/plug/LWT", "Online"), ("tele/barn/plug/SENSOR", {"w": 3600})])
        wait_for(lambda: site.db.devices.find_one({"_id": "barn/plug", "status": "on"}), "on")
    wait_for(lambda: site.db.devices.find_one({"_id": "barn/plug", "status": "off"}), "off")
    first, end = wait_for(lambda: (rows := site.rows_and_markers("barn/plug"))[1:] and rows, "end")
    [bucket] = Asker(broker).all("barn/plug", {"stats": ["integral"]}, "buckets")
    seconds = (end["time"] - first["time"]).total_seconds()
    assert bucket["fields"]["w"] == nearly({"integral": seconds})


def test_rollups_are_folded_again_when_a_counter_is_declared(site):
    broker = site.broker(plain_type(), page_points=10, ring_pages=10)
    days = [0.5, 1, 0, 1.5] * 15
    broker.store(readings("d", days, 10 * MINUTE))
    broker.store(readings("d", range(45), MINUTE, START + DAY, "other"))
    broker.reload_types(plain_type(datatype={"v": {"type": "number", "kind": "daily_counter"}}))
    wait_for(lambda: site.db.devices.find_one(
        {"datafifo.counters": {"$exists": True}, "datafifo.refold": None}), "the new fold")
    broker.store(readings("d", range(200), MINUTE, START + 2 * DAY, "other"))
    expected = sum(now - before if now >= before else now
                   for before, now in zip(days[24:], days[25:]))
    reply = Asker(broker).ask("d", stats=["increase"], fields=["v"], **{"from": START + 4 * HOUR})
    assert reply["buckets"][0]["fields"] == {"v": {"increase": expected}}
    assert "warnings" not in reply
    site.run("verify")
