"""Every kind of query against a list of points, across wraps, flush states and restarts."""
import math
import random

import pytest

from history import Asker
from statistics_model import buckets, spell

START = 1743280000000  # Some hours before Berlin's clocks go forward.
MINUTE = 60000


def metres(a, b):
    def vector(fields):
        lat, lon = math.radians(fields["lat"]), math.radians(fields["lon"])
        return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)

    return 2 * 6371008.8 * math.asin(math.dist(vector(a), vector(b)) / 2)


class Model:
    def __init__(self, name, dice):
        self.name, self.dice = name, dice
        self.m, self.n = dice.choice([1, 2, 3, 8, 20]), dice.choice([0, 1, 2, 3, 10])
        self.points, self.clock = [], START

    def invent(self):
        dice = self.dice
        self.clock += dice.choice([0, MINUTE, 7 * MINUTE, 40 * MINUTE])
        time = self.clock - (dice.randrange(900) * MINUTE if dice.random() < 0.1 else 0)
        fields = {"v": len(self.points), "lat": dice.randrange(1, 40) / 4,
                  "lon": dice.randrange(1, 40) / 4}
        if dice.random() < 0.2:
            fields[dice.choice(["rare", "a.b", "{"])] = dice.choice([1.5, -2, "text", True])
        self.points.append({"seq": len(self.points), "ms": time, "fields": fields})
        return f"{self.name}/{self.name}", {"ts": time, **fields}

    @property
    def held(self):
        return self.points[-self.m * self.n:]

    def between(self, low, high):
        return sorted((point for point in self.held if low <= point["ms"] < high),
                      key=lambda point: point["ms"])

    def position_questions(self):
        dice, newest_first = self.dice, self.held[::-1]
        s = dice.randrange(len(self.held) + 2)
        e = s + dice.randrange(60)
        page, index = dice.randrange(self.n + 2), dice.randrange(self.m)
        in_page = [point for point in newest_first
                   if point["seq"] // self.m % (self.n or 10 ** 9) == page]
        after = dice.randrange(-1, len(self.points) + 1)
        return [({"last": e + 1}, newest_first[:e + 1]),
                ({"s": s}, newest_first[s:s + 1]),
                ({"s": s, "e": e}, newest_first[s:e + 1]),
                ({"page": page}, in_page),
                ({"page": page, "index": index},
                 [point for point in in_page if point["seq"] % self.m == index]),
                ({"after": after}, [point for point in self.held if point["seq"] > after])]


def shown(points):
    return [{"seq": point["seq"], "time": spell(point["ms"]), "fields": point["fields"]}
            for point in points]


def check(model, asker):
    dice, device = model.dice, model.name
    limit = {"limit": dice.choice([17, 40, 1000])}
    for request, expected in model.position_questions():
        assert asker.all(device, {**request, **limit}) == shown(expected), request

    low, high = sorted(dice.randrange(START - 999 * MINUTE, model.clock + 999 * MINUTE, MINUTE)
                       for _ in range(2))
    span, points = {"from": low, "to": spell(high), **limit}, model.between(low, high)
    replies = asker.pages(device, span)
    assert [point for reply in replies for point in reply["points"]] == shown(points), span
    assert asker.all(device, {**span, "box": [2, 1, 7, 6]}) == shown(
        point for point in points
        if 2 <= point["fields"]["lon"] <= 7 and 1 <= point["fields"]["lat"] <= 6)
    centre = {"lat": 5, "lon": 5}
    assert asker.all(device, {**span, "near": {**centre, "radius": 300000}}) == shown(
        point for point in points if metres(point["fields"], centre) <= 300000)

    request = {"from": low, "to": high, "every": dice.choice(["30m", "1d"])}
    if request["every"] == "1d":
        request["zone"] = dice.choice(["Europe/Berlin", "Asia/Kolkata"])
    assert asker.all(device, {**request, **limit}, "buckets") == buckets(
        [[(point["ms"], point["fields"]) for point in model.held]], request), request
    assert {name: field["seq"]
            for name, field in asker.ask(device, latest=True)["latest"].items()} \
        == {name: point["seq"] for point in model.between(0, math.inf) for name in point["fields"]}


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2])
def test_queries_agree_with_a_list(site, seed):
    dice = random.Random(seed)
    models = [Model(f"d{number}", dice) for number in range(5)]
    broker = site.configure([{"name": model.name, "topic": model.name + "/{device}",
                              "datafifo": {"m": model.m, "n": model.n}} for model in models],
                            rollups="none")
    for number, flush_interval in enumerate(["1h", "0", "1h"], seed):
        broker.options["flush_interval"] = flush_interval
        broker.options["page_encoding"] = ["rows", "packed"][number % 2]
        asker = Asker(broker.start())
        asker.hurry()
        asker.may_lack_history = True
        for _ in range(3):
            for model in models:
                sent = [model.invent() for _ in range(dice.randrange(1, 45))]
                broker.publish(sent + sent[-1:])
                check(model, asker)
        broker.kill() if dice.random() < 0.5 else broker.stop()
