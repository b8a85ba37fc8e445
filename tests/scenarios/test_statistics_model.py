"""Statistics of one device and of many against a plain model, with seeded data."""
import random

import pytest

import statistics_model as model
from history import Asker
from statistics_model import HOUR, nearly

# Some days before the clocks go forward in Berlin, and before a month and a quarter end.
START = 1743100000000
MINUTE = 60000
STATS = [*model.USUAL, "first", "last", "increase", "delta", "time_mean", "integral", "durations",
         "changes", "circular_mean", "p0", "p50", "p95"]
FIELDS = ["kwh", "w", "door", "mode", "pair", "pair.1", "firmware"]


class Device:
    def __init__(self, name, dice):
        self.name, self.dice = name, dice
        self.m, self.n = dice.choice([1, 2, 5, 20]), dice.choice([0, 0, 3, 10])
        self.points, self.clock, self.kwh, self.door = [], START, 100, False

    def invent(self):
        dice = self.dice
        self.clock += dice.choice([0, MINUTE, 7 * MINUTE, 40 * MINUTE, 5 * HOUR])
        time = self.clock - (dice.randrange(900) * MINUTE if dice.random() < 0.1 else 0)
        self.kwh = dice.choice([2] + [self.kwh + dice.randrange(40) / 4] * 20)
        self.door ^= dice.random() < 0.1
        fields = {"kwh": dice.choice([0, self.kwh - 0.25] + [self.kwh] * 8), "door": self.door,
                  "w": dice.choice([0, 10, 350, 2000.5]), "firmware": "1.2.3", "volt": 230}
        if dice.random() < 0.2:
            fields["mode"] = dice.choice(["eco", "eco", "away", 1, 1.0, True])
        if self.name in "ab":
            fields["pair"] = [dice.randrange(3), 7]
        fields = {"v": len(self.points),
                  **{name: value for name, value in fields.items() if dice.random() < 0.9}}
        self.points.append((time, fields))
        return f"{self.name}/{self.name}", {"ts": time, **fields}

    @property
    def held(self):
        return self.points[-self.m * self.n:]


def invent_request(dice, end):
    low, high = sorted(dice.sample(range(START - 999 * MINUTE, end + 999 * MINUTE, MINUTE), 2))
    request = {"from": low, "to": high, "every": dice.choice(
        ["1h", "1h", "1d", "1d", "1mo", "3mo", "1y", "all"]), "limit": dice.choice([1, 7, 1000])}
    if request["every"] == "1h":
        request["limit"] = max(request["limit"], (high - low) // HOUR // 8)
    else:
        request["zone"] = dice.choice(["UTC", "Europe/Berlin", "Asia/Kolkata"])
    if dice.random() < 0.85:
        request["stats"] = dice.sample(STATS, dice.choice([1, 2, len(STATS)]))
    if model.WEIGHTED & set(request.get("stats", ())) and dice.random() < 0.5:
        request["hold"] = dice.choice([MINUTE, 90 * MINUTE])
    if dice.random() < 0.5:
        request["fields"] = dice.sample(FIELDS, 2)
    return request


def latest_of(device):
    return model.latest(device.held, is_whole=len(device.held) == len(device.points))


def check_one(device, asker, dice):
    for _ in range(3):
        request = invent_request(dice, device.clock)
        assert asker.all(device.name, request, "buckets") \
            == nearly(model.buckets([device.held], request)), request
    request = {"from": request["from"], "to": request["to"], "changed": True,
               "fields": dice.choice([["door"], ["door", "mode"]]), "limit": dice.choice([2, 99])}
    assert [point["time"] for point in asker.all(device.name, request)] \
        == model.changed(device.held, request), request
    assert model.without_seq(asker.ask(device.name, latest=True)["latest"]) \
        == latest_of(device)


def check_many(devices, asker, dice):
    chosen = sorted(dice.sample(devices, 3), key=lambda device: device.name)
    ids = {"devices": [device.name for device in chosen]}
    request = invent_request(dice, devices[0].clock)
    assert asker.by_device({**request, **ids}, "buckets") == nearly(
        {device.name: model.buckets([device.held], request) for device in chosen}), request
    assert asker.all(None, {**request, "combine": True}, "buckets") == nearly(
        model.buckets([device.held for device in devices], request)), request
    latest = asker.all(None, {"latest": True, "limit": dice.choice([1, 2, 99])}, "devices")
    assert [(entry["device"], model.without_seq(entry["latest"])) for entry in latest] \
        == [(device.name, latest_of(device)) for device in devices]
    assert {name: [point["fields"]["v"] for point in points] for name, points in asker.by_device(
        {"last": 12, "limit": dice.choice([5, 99]), **ids}, "points").items()} == {
            device.name: [fields["v"] for _, fields in device.held[::-1][:12]] for device in chosen}

    way, sign = dice.choice([("top", -1), ("bottom", 1)])
    stat, times = dice.choice(["max", "increase", "last"]), {
        "from": request["from"], "to": request["to"]}
    values = {device.name: bucket["fields"]["kwh"][stat] for device in devices
              for bucket in model.buckets([device.held], {**times, "every": "all", "stats": [stat]})
              if "kwh" in bucket["fields"]}
    ranked = asker.all(None, {**times, way: {"count": 3, "field": "kwh", "stat": stat},
                              "limit": dice.choice([1, 99])}, "devices")
    assert [(entry["device"], entry["value"]) for entry in ranked] \
        == sorted(values.items(), key=lambda item: sign * item[1])[:3]


@pytest.mark.threads
@pytest.mark.parametrize("form, seed", [("plugin", 1), ("bridge", 2)])
@pytest.mark.slow
def test_statistics_agree_with_a_model(site, seed):
    dice = random.Random(seed)
    devices = [Device(name, dice) for name in "abcde"]
    broker = site.configure([{"name": device.name, "topic": device.name + "/{device}",
                              "datafifo": {"m": device.m, "n": device.n}} for device in devices],
                            rollups="none")
    for number, flush_interval in enumerate(["1h", "0", "1h"], seed):
        broker.options["flush_interval"] = flush_interval
        broker.options["page_encoding"] = ["rows", "packed"][number % 2]
        asker = Asker(broker.start())
        asker.hurry()
        asker.may_lack_history = True
        for _ in range(2):
            for device in devices:
                broker.publish([device.invent() for _ in range(dice.randrange(1, 45))])
                check_one(device, asker, dice)
            for _ in range(3):
                check_many(devices, asker, dice)
        broker.stop()
    # What is cached of an answer gives the same again, but not once the rings have moved.
    asker = Asker(broker.restart(flush_interval="0"))
    asker.hurry()
    asker.may_lack_history = True
    for moves in (0, 0, 1, 20):
        broker.store([device.invent() for device in devices[:3] for _ in range(moves)])
        for device in devices:
            check_one(device, asker, random.Random(seed))
        check_many(devices, asker, random.Random(seed))
        request = {"from": START, "to": START + 999 * HOUR, "every": "1h", "combine": True}
        assert asker.all(None, request, "buckets") == nearly(
            model.buckets([device.held for device in devices], request))
