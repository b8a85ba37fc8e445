"""Seeded devices whose every point is remembered, and comparing answers with all of those."""
import itertools
import json

import statistics_model as model
from stack.process import wait_for
from statistics_model import HOUR, nearly, spell

# Some days before the clocks go forward in Berlin, and before a month and a quarter end.
START = 1743100000000
MINUTE = 60000
DAY = 24 * HOUR
ORDERED = ["increase", "delta", "time_mean", "integral", "durations", "changes"]
STATS = [*model.USUAL, "first", "last", "circular_mean", *ORDERED]
FIELDS = ["kwh", "w", "door", "mode", "pair", "pair.1", "firmware"]


class Device:
    def __init__(self, name, dice, lateness=0, steps=(1, MINUTE, 7 * MINUTE, 40 * MINUTE, HOUR)):
        self.name, self.dice, self.lateness, self.steps = name, dice, lateness, steps
        self.m, self.n = dice.choice([1, 2, 5, 20]), dice.choice([1, 3, 10])
        self.points, self.clock, self.kwh, self.door = [], START, 100, False

    @property
    def type(self):
        return {"name": self.name, "topic": self.name + "/{device}",
                "datafifo": {"m": self.m, "n": self.n}}

    def invent(self):
        dice = self.dice
        self.clock += dice.choice(self.steps) + (30 * HOUR if dice.random() < 0.01 else 0)
        time = self.clock - (dice.randrange(900 * MINUTE) if dice.random() < self.lateness else 0)
        self.kwh = dice.choice([2] + [self.kwh + dice.randrange(40) / 4] * 20)
        self.door ^= dice.random() < 0.1
        fields = {"kwh": dice.choice([0, self.kwh - 0.25] + [self.kwh] * 8), "door": self.door,
                  "w": dice.choice([0, 10, 350, 200.5]), "pair": [dice.randrange(3), 7]}
        if dice.random() < 0.05:
            fields["mode"] = dice.choice(["eco", "eco", "away", 1, 1.0, True])
        if not self.points:
            fields["firmware"] = "1.2.3"
        fields = {"v": len(self.points) % 700,
                  **{name: value for name, value in fields.items() if dice.random() < 0.9}}
        self.points.append((time, fields))
        return f"{self.name}/{self.name}", {"ts": time, **fields}


def invent_request(dice, end):
    """Its buckets are whole hours."""
    low, high = sorted(dice.sample(range(START // HOUR - 20, end // HOUR + 20), 2))
    request = {"from": low * HOUR, "to": high * HOUR, "every": dice.choice(
        ["1h", "1h", "1d", "1d", "1mo", "1y", "all"]), "limit": dice.choice([1, 7, 1000])}
    if request["every"] == "1h":
        request["limit"] = max(request["limit"], (high - low) // 4)
    else:
        request["zone"] = dice.choice(["UTC", "Europe/Berlin"])
    if dice.random() < 0.85:
        request["stats"] = dice.sample(STATS, dice.choice([1, 2, len(STATS)]))
    if dice.random() < 0.6:
        request["fields"] = dice.sample(FIELDS, 2)
    return request


def without(buckets, stats):
    return [{**bucket, "fields": {
        name: kept for name, found in bucket["fields"].items()
        if (kept := {stat: value for stat, value in found.items() if stat not in stats})}}
        for bucket in buckets]


def check(asker, name, points_of_devices, request):
    """Exact, but for the statistics that a warning names; those are returned."""
    # A ring of a few points can turn under every try while the broker works off a backlog.
    replies = wait_for(lambda: asker.pages_unless_overtaken(name, request), "a whole answer")
    assert not any("resolution" in reply for reply in replies), request
    doubted = {stat for reply in replies for line in reply.get("warnings", ()) for stat in ORDERED
               if "some buckets" in line and stat in line}
    found = without([bucket for reply in replies for bucket in reply["buckets"]], doubted)
    expected = without(model.buckets(points_of_devices, request), doubted)
    for bucket, wanted in itertools.zip_longest(found, expected):
        assert bucket == nearly(wanted), f"{bucket} is not {wanted} for {name} and {request}"
    return doubted


def check_all(asker, name, points, every="1h", stats=STATS):
    """Over all of the time, and with no doubt about the order of the points."""
    assert check(asker, name, [points], {
        "from": (START // DAY - 400) * DAY, "to": (max(ms for ms, _ in points) // DAY + 2) * DAY,
        "every": every, "stats": stats, "limit": 10000}) <= {"durations", "increase"}


def write_points(site, points):
    path = site.folder / "points.jsonl"
    path.write_text("".join(json.dumps({"time": spell(ms), **fields}) + "\n"
                            for ms, fields in points))
    return path
