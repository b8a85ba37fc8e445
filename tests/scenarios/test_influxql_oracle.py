"""The same points and statements go to InfluxDB and to ringstore, and the answers must be equal."""
import json
import math
import os
import random
import re

import pytest

from influx import Editor, SeriesEditor, results
from site_under_test import EPOCH
from stack.influxdb import InfluxDb
from weather import needs_weather, read_weather
from web import serving

SEED = int(os.environ.get("ORACLE_SEED", 1))
STATEMENTS = int(os.environ.get("ORACLE_STATEMENTS", 600))
MINUTE, HOUR, DAY = 60000, 3600000, 86400000
START = 1741305600000  # two days before New York's clocks change
TYPES = [{"name": "room", "topic": "room/{gateway}/{device}"},
         {"name": "meter", "topic": "meter/{gateway}/{device}"}]
PLACES = [("room", "north", "r1"), ("room", "north", "r2"), ("room", "south", "r3"),
          ("room", "west", "a4"), ("meter", "north", "m1")]


class Pair:
    def __init__(self, site, types, **options):
        self.broker, self.client = serving(site, types, **options)
        self.influxdb = site.serve(InfluxDb(site.folder))
        self.database = site.db.name
        # InfluxDB applies SLIMIT to each shard by itself.
        self.influxdb.query(f"CREATE DATABASE {self.database} WITH SHARD DURATION 5200w")

    def fill(self, points):
        self.broker.publish((f"{kind}/{gateway}/{device}", {"ts": ms, **fields})
                            for (kind, gateway, device), ms, fields in points)
        self.influxdb.write((
            f"{kind},device={device},gateway={gateway} "
            + ",".join(f"{name}={json.dumps(value, ensure_ascii=False)}"
                       for name, value in fields.items()) + f" {ms}"
            for (kind, gateway, device), ms, fields in points), self.database)

    def write(self, lines):
        self.client.request("POST", "/write", "\n".join(lines).encode(), precision="ms")
        self.influxdb.write(lines, self.database)

    def difference(self, statement, **parameters):
        [ours] = results(self.client, statement, db=self.database, **parameters)
        reply = self.influxdb.query(statement, self.database, **parameters)
        [theirs] = json.loads(reply)["results"]
        if "SELECT distinct" in statement:
            for series in ours.get("series", []) + theirs.get("series", []):
                series["values"].sort()
        if "integral" in statement and "series" in theirs:
            theirs["series"] = gathered(theirs["series"])
        self.answered = "series" in theirs
        found = difference(ours, theirs)
        return found and f"{statement}\n    {found}"

    def compare(self, statements, dice):
        differences, answered = [], 0
        for statement in statements:
            epoch = dice.choice([{}, {"epoch": "ms"}, {"epoch": "ns"}, {"epoch": "s"}])
            differences.append(self.difference(statement, **epoch))
            answered += self.answered
        differences = sorted(filter(None, differences), key=len)
        assert not differences, "\n".join([str(len(differences)), *differences[:40]])
        assert answered > 0.7 * len(statements)


def gathered(pieces):
    """InfluxDB gives the last integral of each series after all others, in any order."""
    series = {}
    for piece in pieces:
        whole = series.setdefault(str(piece.get("tags")), {**piece, "values": []})
        whole["values"] += piece["values"]
    return [series[tags] for tags in sorted(series)]


def difference(ours, theirs):
    if isinstance(ours, dict) and isinstance(theirs, dict) and list(ours) == list(theirs):
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return next((f"[{index}] {found}" for index, pair in enumerate(zip(ours, theirs))
                     if (found := difference(*pair))), None)
    # Sums are not added in the same order.
    is_close = float in (type(ours), type(theirs)) and {type(ours), type(theirs)} <= {
        int, float} and math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-7)
    is_same = ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)
    return None if is_close or is_same else f"{str(ours)[:190]} != {str(theirs)[:190]}"


def seeded_points(dice):
    """With gaps, missing fields and late points. No two have one time, or one temperature."""
    times = dice.sample(range(START, START + 4 * DAY, MINUTE), 3000)
    points = []
    for index, ms in enumerate(sorted(times, key=lambda ms: ms + dice.randrange(20 * MINUTE))):
        place = dice.choice(PLACES)
        fields = {"temp": round(dice.randrange(-50, 300) / 10 + index / 1e6, 6),
                  "energy": index % 700 + index / 4096, "air.co2": 400.0 + index * 7919 % 3001,
                  "open": dice.random() < 0.5, "state": dice.choice(["on", "off", 'a "b"', "ü"])}
        if (ms // (5 * HOUR) + PLACES.index(place)) % 4:
            points.append((place, ms + dice.choice([0, 0, dice.randrange(MINUTE)]), {
                name: value for name, value in fields.items()
                if name == "energy" or (dice.random() < 0.8 and place[0] == "room")}))
    return points


SHOWN = [
    "SHOW RETENTION POLICIES", "SHOW measurements", "SHOW MEASUREMENTS LIMIT 1 OFFSET 1",
    "SHOW MEASUREMENTS WITH MEASUREMENT =~ /(?i)RO/ LIMIT 100",
    "SHOW MEASUREMENTS WITH MEASUREMENT = meter", "SHOW MEASUREMENTS WHERE gateway = 'south'",
    "SHOW MEASUREMENTS WHERE gateway = 'none'", "SHOW TAG KEYS", 'SHOW TAG KEYS FROM "room"',
    'SHOW TAG KEYS FROM "autogen"."room" WHERE "device" = \'r1\'', "SHOW TAG KEYS LIMIT 1",
    'SHOW TAG VALUES WITH KEY = "device"', "SHOW TAG VALUES FROM nothing WITH KEY = device",
    'SHOW TAG VALUES FROM "room" WITH KEY = "device" WHERE "gateway"::tag =~ /^(north|west)$/',
    "SHOW TAG VALUES FROM room WITH KEY = gateway WHERE device != 'r3' AND time > 1000ms",
    "SHOW TAG VALUES WITH KEY IN (gateway, device, other) LIMIT 3",
    "SHOW TAG VALUES FROM /r$/ WITH KEY =~ /e/", "SHOW TAG VALUES WITH KEY != device",
    "SHOW TAG VALUES WITH KEY = other", "SHOW FIELD KEYS", 'SHOW FIELD KEYS FROM "autogen"."room"',
    "SHOW FIELD KEYS FROM room LIMIT 2 OFFSET 1"]
SELECTED = [
    "SELECT mean(energy) FROM room, meter", "SELECT * FROM /.*/ LIMIT 3",
    "SELECT last(*) FROM /.*/ GROUP BY *", "SELECT count(*) FROM room GROUP BY other, device",
    "SELECT max(open), min(open) FROM room GROUP BY device", "SELECT max(*) FROM room",
    "SELECT percentile(temp, 5) FROM room GROUP BY device",
    "SELECT max(temp) FROM room", "SELECT min(temp) FROM room GROUP BY device",
    "SELECT last(temp), last(temp) * 2, last(temp) AS last_1 FROM room",
    "SELECT temp, open FROM room fill(0) LIMIT 40", "SELECT nothing FROM room",
    "SELECT device FROM room", "SELECT mean(temp) FROM nothing", "SELECT integral(temp) FROM room",
    "SELECT mean(temp), mean(nothing) FROM room", "SELECT temp / 0 FROM room LIMIT 1",
    "SELECT air.co2 FROM room ORDER BY time DESC LIMIT 2",
    "SELECT time AS t, temp FROM room LIMIT 1", "SELECT sum(temp) FROM room WHERE host = 'x'",
    "SELECT sum(temp) FROM room WHERE host =~ /^.*$/ AND (topic != 'x' OR state !~ /n/)",
    f"SELECT mean(temp) FROM room WHERE time < {START + DAY}ms GROUP BY time(3h)",
    f"SELECT mean(temp) FROM room WHERE {START}ms < time GROUP BY time(1w) fill(none)",
    "SELECT count(temp) FROM room WHERE time > now() - 520w GROUP BY time(100d)",
    "SELECT temp FROM room WHERE time >= '2025-03-08' AND time < '2025-03-08 02:00:00' "
    "tz('Europe/Berlin')",
    f"SELECT count(temp) FROM room WHERE device = 'r1' OR device = 'r3' AND time > {START + DAY}ms",
    "select COUNT(temp) -- the rest\n /* of it */ from room where other::tag = ''"]


@pytest.mark.parametrize("options", [{"flush_interval": "1h", "page_encoding": "rows"},
                                     {"rollups": "1h:1y", "page_encoding": "packed"}],
                         ids=["partly in memory", "with rollups"])
@pytest.mark.slow
def test_seeded_points(site, options):
    dice = random.Random(f"{SEED} {options}")
    pair = Pair(site, TYPES, page_points=40, **options)
    pair.fill(seeded_points(dice))
    editor = Editor(
        dice, "room", (START, START + 4 * DAY),
        [("7m", 7 * MINUTE), ("30m", 30 * MINUTE), ("1h", HOUR), ("6h", 6 * HOUR), ("1d", DAY)],
        (["temp", "energy", "air.co2"], ["open", "state"]),
        {"device": ["r1", "r2", "r3", "a4"], "gateway": ["north", "south", "west"]},
        ["temp > 10", '"temp"::field <= 20.5', "open = true", "state = 'on'", "state != 'off'",
         "state =~ /^o/", "energy * 2 >= temp + 300", "10 > temp"])
    pair.compare([editor.select() for _ in range(STATEMENTS)] + SELECTED + SHOWN[1:], dice)


def seeded_lines(dice):
    """The same points as series, of which some lack a tag."""
    lines = []
    for (kind, gateway, device), ms, fields in seeded_points(dice):
        more = dice.choice(["", ",floor=1",
                            ",floor=2,wing=a\\ b\\,c"]) if kind == "room" else ",phase=L1"
        values = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value
                  in fields.items()]
        count = f"n={ms // 1000 * 7919 % 1000003}i"
        key = f"{kind},gateway={gateway},device={device}{more}"
        lines += dice.choice([[f"{key} {','.join(values)},{count} {ms}"],
                              [f"{key} {count} {ms}", f"{key} {','.join(values)} {ms}"]])
    return lines


OF_SERIES = [
    "SHOW SERIES", "SHOW SERIES FROM room WHERE floor = '2' LIMIT 3 OFFSET 1",
    "SHOW SERIES WHERE wing = ''", "SHOW TAG VALUES WITH KEY IN (wing, phase)",
    "SHOW TAG KEYS WHERE floor = '1'", "SHOW MEASUREMENTS WHERE phase =~ /L/",
    "SELECT sum(n), mean(n), spread(n), median(n) FROM room, meter GROUP BY *",
    "SELECT n / 7, n % 7, n & 5, n | 8, n ^ 1, n::float FROM room LIMIT 5",
    "SELECT count(distinct(v)) FROM (SELECT last(state) AS v FROM room GROUP BY *)",
    "SELECT max(v), device FROM (SELECT mean(temp) AS v FROM room GROUP BY device)",
    "SELECT top(v, device, 2) FROM (SELECT sum(n) AS v FROM room GROUP BY device, floor)",
    "SELECT * FROM (SELECT last(temp), open FROM room GROUP BY device) WHERE last > 5 GROUP BY *",
    "SELECT count(v) FROM (SELECT temp AS v, floor FROM room) WHERE floor = '1'",
    "SELECT sum(v) FROM (SELECT max(n) AS v FROM room), (SELECT max(n) AS v FROM meter)",
    "SELECT mean(v) FROM (SELECT temp AS v FROM room GROUP BY device LIMIT 3) GROUP BY device",
    "SELECT last(*) FROM (SELECT * FROM room) GROUP BY device",
    "SELECT mean(*) FROM (SELECT * FROM (SELECT temp, state, floor FROM room))",
    "SELECT max(*) FROM (SELECT temp, state FROM room)",
    "SELECT * FROM (SELECT temp, floor FROM room) LIMIT 9",
    "SELECT temp FROM room WHERE abs(temp) < 0.5", "SELECT round(mean(*)) FROM meter"]


@pytest.mark.slow
def test_the_same_lines(site):
    dice = random.Random(SEED)
    pair = Pair(site, None, page_points=40, rollups="1h:1y")
    pair.write(seeded_lines(dice))
    editor = SeriesEditor(
        dice, "room", (START, START + 4 * DAY),
        [("30m", 30 * MINUTE), ("1h", HOUR), ("6h", 6 * HOUR), ("1d", DAY)],
        (["temp", "energy", "n"], ["open", "state"]),
        {"device": ["r1", "r2", "r3", "a4"], "gateway": ["north", "south"], "floor": ["1", "2"],
         "wing": ["a b,c"]}, ["temp > 10", "n < 500000", "state = 'on'"])
    drawn = [draw() for draw in (editor.select, editor.rare, editor.nested)
             for _ in range(STATEMENTS // 3)]
    # The manual lists these among the differences.
    drawn = [text for text in drawn if not re.search(
        r'integral\("n"|"n".*fill\((linear|-1.5)|GROUP BY \*.*SLIMIT', text)]
    pair.compare(drawn + OF_SERIES + SELECTED + SHOWN[1:], dice)


@needs_weather
@pytest.mark.slow
def test_real_weather(site):
    dice = random.Random(SEED)
    pair = Pair(site, [{"name": "weather", "topic": "weather/{gateway}/{device}"}])
    points = [(("weather", "nyc", device), int((row.pop("time") - EPOCH).total_seconds() * 1000),
               row) for device, rows in read_weather()[1].items() for row in rows]
    pair.fill(points)
    editor = Editor(
        dice, "weather", (points[0][1], points[-1][1]),
        [("1h", HOUR), ("12h", 12 * HOUR), ("1d", DAY), ("1w", 7 * DAY)],
        (["temp", "humid", "pressure", "wind_gust", "precip"], []),
        {"device": ["EWR", "JFK", "LGA"]}, ["temp > 50", "wind_speed >= 10", "precip != 0"])
    # The airports report at the same times, and InfluxDB leaves the order of ties open.
    statements = [editor.select(is_by_device=True) for _ in range(STATEMENTS // 2)]
    pair.compare([text for text in statements if "percentile" not in text], dice)
