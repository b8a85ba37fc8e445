"""Worked cases of statistics, tracks and warnings, and the manual's recipes."""
import csv
import datetime
import io
import json
import re
import shlex
import subprocess
import time
import zoneinfo

import pytest

from history import Asker
from site_under_test import ringstore
from stack.mosquitto import PROGRAM
from stack.process import ROOT
from statistics_model import HOUR, spell
TEN = 1747476000000
MINUTE = 60000


def series(device, name, values, step=MINUTE, start=TEN):
    return [(f"devices/{device}/data", {"ts": start + index * step, name: value})
            for index, value in enumerate(values)]


def test_worked_cases(site):
    broker = site.broker(page_points=2)
    broker.store(series("plug", "w", [0, 2000], 57 * MINUTE) + series("vane", "v", [350, 10, 0])
                 + series("glitch", "v", [100, 104, 0, 110])
                 + series("reset", "v", [500, 520, 5, 30])
                 + series("jitter", "v", [100, 95, 98, 101]) + series("two", "v", [[10, 20]] * 5))
    asker = Asker(broker)

    def ask(device, *stats, **more):
        return [bucket["fields"] for bucket in asker.all(
            device, {"from": TEN, "to": TEN + HOUR, "stats": stats, **more}, "buckets")]

    assert ask("plug", "time_mean", "integral") == [{"w": {"time_mean": 100, "integral": 100}}]
    assert ask("plug", "durations", hold="2m") == [{"w": {"durations": {"0": 120, "2000": 120}}}]
    assert ask("vane", "circular_mean") == [{"v": {"circular_mean": 0}}]
    for device, rises in [("glitch", [4, 0, 6, 0]), ("reset", [20, 5, 25, 0]),
                          ("jitter", [0, 0, 1, 0])]:
        assert ask(device, "increase", every="1m", limit=1) == [
            {"v": {"increase": rise}} for rise in rises]
    assert ask("two", "sum") == [{"v.0": {"sum": 50}, "v.1": {"sum": 100}}]
    assert asker.ask("two", fields=["v.1"])["points"][0]["fields"] == {"v.1": 20}
    site.db.pages.update_many({}, {"$unset": {"sameness": 1}})
    assert ask("two", "count", fields=["v.1"]) == [{"v.1": {"count": 5}}]
    site.run("verify")


@pytest.mark.unsanitized
def test_late_points_beyond_the_memory_for_sorting_count_in_order(site):
    broker = site.broker(memory_max="16MiB")
    count = 60000
    order = [index * 7919 % count for index in range(count)]
    broker.store([("devices/d/data", {"ts": TEN + v * 1000, "v": v}) for v in order])
    assert Asker(broker).ask("d", stats=["increase", "changes"])["buckets"][0]["fields"] == {
        "v": {"increase": count - 1, "changes": count - 1}}


def test_an_answer_says_why_it_lacks_something(site):
    broker = site.broker()
    broker.store([("devices/d/data", {"ts": TEN, "temp": 1, "quoted": "6,5", "door": "open",
                                      "wave": [0] * 100, "a,b": 2})])
    asker = Asker(broker)
    for request, advice in [({"fields": ["tmp"]}, 'no field "tmp"; did you mean "temp"?'),
                            ({"latest": True, "fields": ["temp", "x"]}, "it has temp, quoted"),
                            ({"every": "1h", "fields": ["quoted"]}, 'declare it as "number"'),
                            ({"every": "1h", "fields": ["door"]}, "durations, changes"),
                            ({"every": "1h", "fields": ["wave"]}, '"wave.0"'),
                            ({"from": "-1h"}, f"the newest point is from {spell(TEN)}"),
                            ({"every": "1M"}, "1mo")]:
        for device in ("d", None):
            [warning] = asker.ask(device, request)["warnings"]
            assert advice in warning
    assert "warnings" not in asker.ask("d", stats=["mean", "last"], fields=["temp", "door"])
    for request, key in [({"stats": ["avg"]}, "stats"), ({"hold": "1h"}, "hold"),
                         ({"every": "0mo"}, "every"), ({"max_speed": "fast"}, "max_speed"),
                         ({"stats": ["p101"]}, "stats"), ({"devices": ["e"]}, "devices")]:
        assert f'"{key}"' in asker.ask("d", request)["error"]["message"]
    for spelling in ('"a,b",tmp', r"a\,b,tmp"):
        done = ringstore("query", "d", "--fields", spelling, "--broker", broker.url)
        assert json.loads(done.stdout)["points"][0]["fields"] == {"a,b": 2}
        assert 'no field "tmp"' in done.stderr


def test_times_by_the_calendar(site):
    """A cursor pins the time of its first reply, so this one sets the clock."""
    broker = site.broker()
    broker.store(series("d", "v", [0]))
    asker, zone = Asker(broker), zoneinfo.ZoneInfo("Europe/Berlin")

    def ms(*date):
        return int(datetime.datetime(*date, tzinfo=zone).timestamp() * 1000)

    for text, expected in [("today", ms(2025, 5, 31)), ("yesterday", ms(2025, 5, 30)),
                           ("-3mo", ms(2025, 2, 28, 0, 30)), ("-1y", ms(2024, 5, 31, 0, 30)),
                           ("today-2h", ms(2025, 5, 30, 22))]:
        reply = asker.ask(None, {"from": text, "stats": ["time_mean"], "zone": "Europe/Berlin",
                                 "cursor": f"f1~{ms(2025, 5, 31, 0, 30)}~~d"})
        assert reply["devices"][0]["buckets"][0]["time"] == spell(expected)


@pytest.mark.parametrize("jump", [0, 2, 4], ids=["first", "between", "last"])
def test_max_speed_leaves_a_jump_out(site, jump):
    places = [50 + step / 1000 for step in range(4)]
    places.insert(jump, 50.2)
    broker = site.broker()
    broker.store([("devices/d/data", {"ts": TEN + index * 10000, "lat": lat, "lon": 8})
                  for index, lat in enumerate(places)])
    asker = Asker(broker)
    assert asker.ask("d", {"from": TEN})["distance"] == pytest.approx(334, abs=1)
    for limit in (1, 2, 99):
        replies = asker.pages("d", {"max_speed": "200km/h", "limit": limit})
        assert sum(len(reply["points"]) for reply in replies) == 4
        assert round(sum(reply.get("distance", 0) for reply in replies)) == 334


def test_a_long_csv_file_has_a_column_for_what_comes_late(site):
    site.broker().store(series("d", "v", [1] * 10500) + [
        ("devices/d/data", {"ts": TEN + 10500 * MINUTE, "door": "open", "v": 2})])
    rows = list(csv.DictReader(io.StringIO(site.run(
        "query", "d", "--every", "1m", "--to", TEN + 10501 * MINUTE, "--stats", "p50,durations",
        "--format", "csv").stdout)))
    assert len(rows) == 10501 and rows[-1] == {
        "time": spell(TEN + 10500 * MINUTE), "v.p50": "2.0", "v.durations.1": "",
        "v.durations.2": "60", "door.durations.open": "60"}


@pytest.mark.slow
def test_the_recipes(site):
    # A zone in which it is about noon, so that the day cannot end meanwhile.
    offset = 12 - time.gmtime().tm_hour
    start = (int(time.time() * 1000) + offset * HOUR) // (24 * HOUR) * 24 * HOUR - (
        24 + offset) * HOUR
    readings = {
        "plug1": [{"kwh": kwh, "watts": 100} for kwh in (506.75, 509.63, 0, 509.63)],
        "door1": [{"open": state} for state in (False, True, True, False)],
        "mast1": [{"direction": angle, "wind": 5} for angle in (350, 10)],
        "truck7": [{"lat": lat, "lon": 8} for lat in (50, 50.1, 85, 50.3)],
        "t1": [{"temp": 10}], "t2": [{"temp": 30}]}
    broker = site.broker([{"name": "thermometer", "topic": "t/{gateway}/{device}"},
                          {"name": "truck", "topic": "trucks/{device}"},
                          {"name": "other", "topic": "o/{device}"}])
    broker.store([(f"t/north/{device}" if "temp" in fields else f"trucks/{device}"
                   if "lat" in fields else f"o/{device}",
                   {"ts": start + index * (HOUR // 6 if "lat" in fields else HOUR), **fields})
                  for device, points in readings.items() for index, fields in enumerate(points)])
    commands = re.findall(r"^ringstore (query .*)", (ROOT / "docs/recipes.md").read_text(), re.M)
    expected = ['"increase":2.88', '"integral":400.0', '"durations":{"false":79200,"true":7200}',
                '"open":true', '"device":"t2","latest":{"temp"', '"mean":20.0', '"value":30.0',
                '"circular_mean":0.0', '"distance":33358.5', '"value":33358.5',
                '"duration":1800', '"duration":600']
    assert len(commands) == len(expected)
    for command, text in zip(commands, expected):
        flags = [*shlex.split(command), "--zone", f"{offset:+03}:00"]
        asked = ringstore(*flags, "--broker", broker.url)
        assert text in asked.stdout and "ringstore:" not in asked.stderr, command
        assert text in site.run(*flags).stdout
        for kind in ("table", "csv", "jsonl"):
            assert site.run(*flags, "--format", kind).stdout.strip()


def test_the_recipes_for_tariffs_and_dew_points(site):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
    tariff, declaration, corrections = blocks[-3:]
    broker = site.broker([{"name": "meter", "topic": "m/{tag:building}/{device}"},
                          {"name": "old", "topic": "old/{device}"},
                          {"name": "new", "topic": "new/{device}",
                           "datatype": json.loads(declaration)}])
    may = 1746050400000
    broker.store([(f"m/{meter}", {"ts": may + hour * HOUR, "kwh": 1000 + hour})
                  for meter in ("north/a", "north/b", "south/c") for hour in range(-5, 750)]
                 + [("old/t1", {"ts": TEN, "temp": 25.5, "hum": 60}),
                    ("new/t2", {"ts": TEN, "temp": 25, "hum": 60})])
    program = (f'ringstore() {{ {PROGRAM} "$@" --mongodb-uri "{site.uri}" '
               f"--database {site.db.name}; }}; set -e -o pipefail; ")
    printed = subprocess.check_output(["bash", "-c", program + tariff], text=True)
    cost = 31 * (16 * 0.32 + 8 * 0.21)
    assert sorted(printed.split()) == [f"north,{2 * cost:.2f}", f"south,{cost:.2f}"]
    subprocess.check_output(["bash", "-c", program + corrections])
    assert site.rows("t1")[0]["dew"] == site.rows("t2")[0]["dew"] == pytest.approx(16.7, abs=0.05)
