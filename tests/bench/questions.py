"""Daily statistics, latest values and rankings, beside InfluxDB with the same points."""
import contextlib
import http.client
import json
import random
import subprocess
import time
import urllib.parse
from functools import partial

from measure import database, report, scratch, storing_broker
from stack.counters import Counters
from stack.influxdb import InfluxDb
from stack.mosquitto import PROGRAM
from stack.process import free_port, wait_for
from wire import Publisher

START = 1735689600000
DAY = 86400000
# The devices, the points of each, and the ms between those.
FLEETS = {"one": (1, 1000000, 10000), "many": (10000, 100, 60000), "week": (500, 2016, 300000)}
YEAR, WEEK = ({"from": START, "to": START + days * DAY} for days in (116, 7))


def within(span):
    return f"time >= {span['from']}ms AND time < {span['to']}ms"


QUESTIONS = [
    ("Daily mean of a million points", "devices/one0/points",
     {**YEAR, "every": "1d", "stats": "mean", "fields": "temp"},
     [f"SELECT mean(temp) FROM one WHERE {within(YEAR)} GROUP BY time(1d)"]),
    ("Daily increase of a million points", "devices/one0/points",
     {**YEAR, "every": "1d", "stats": "increase", "fields": "energy"},
     ["SELECT sum(rise) FROM (SELECT non_negative_difference(energy) AS rise FROM one) "
      f"WHERE {within(YEAR)} GROUP BY time(1d)",
      f"SELECT non_negative_difference(last(energy)) FROM one WHERE {within(YEAR)} "
      "GROUP BY time(1d)"]),
    ("The latest value of 10,000 devices", "points",
     {"type": "many", "latest": "true", "fields": "temp", "limit": 10000},
     ["SELECT last(temp) FROM many GROUP BY device"]),
    ("All latest values of 10,000 devices", "points",
     {"type": "many", "latest": "true", "limit": 10000},
     ["SELECT last(*) FROM many GROUP BY device"]),
    ("Hourly mean over 500 devices for a week", "points",
     {**WEEK, "type": "week", "every": "1h", "stats": "mean", "fields": "temp", "combine": "true"},
     [f"SELECT mean(temp) FROM week WHERE {within(WEEK)} GROUP BY time(1h)"]),
    ("Their top 10", "points", {**WEEK, "type": "week", "top": "10,temp,mean"},
     ["SELECT top(average, device, 10) FROM (SELECT mean(temp) AS average FROM week "
      f"GROUP BY device) WHERE {within(WEEK)}"]),
]


def readings(name, devices, points, step):
    dice = random.Random(1)
    for index in range(points):
        for device in range(devices):
            yield f"{name}{device}", START + index * step, {
                "temp": dice.randrange(150, 250) / 10, "energy": index / 100,
                "humidity": float(dice.randrange(40, 60)), "wind": dice.randrange(90) / 10}


def fill(broker, influxdb, fleets):
    sent = 0
    for name, fleet in fleets.items():
        stream = readings(name, *fleet)
        while batch := [reading for _, reading in zip(range(20000), stream)]:
            influxdb.write((f"{name},device={device} " + ",".join(
                f"{key}={value}" for key, value in fields.items()) + f" {ms}"
                for device, ms, fields in batch), "bench")
            with Publisher(broker.port) as publisher:
                sent += publisher.publish((f"{name}/{device}", {"ts": ms, **fields})
                                          for device, ms, fields in batch)
    Counters(broker.port).wait_until_stored(sent, 600)
    wait_for(lambda: not any(path.stat().st_size for path in influxdb.folder.rglob("*.wal")),
             "InfluxDB to write its files", 600)


def ask(port, token, path, parameters):
    """All its replies. As with InfluxDB's, they are not parsed."""
    cursor = {}
    while True:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", f"/api/v1/{path}?" + urllib.parse.urlencode(
            {**parameters, **cursor}), headers={"Authorization": f"Bearer {token}"})
        body = connection.getresponse().read()
        if b'"warnings"' in body or b'"partial"' in body or b'"next"' not in body:
            raise SystemExit(body[-1000:])
        cursor["cursor"] = json.loads(body[body.rindex(b'"next":') + 7:-1].rstrip(b"}"))
        if not cursor["cursor"]:
            return


def timed(call, *arguments):
    start = time.monotonic()
    call(*arguments)
    return (time.monotonic() - start) * 1000


def empty_caches(broker):
    broker.stop()
    broker.start()
    with contextlib.closing(Counters(broker.port)) as counters:
        wait_for(lambda: counters.database == "up", "the database")


def compare(broker, ask_ours, influxdb, rounds, title, path, parameters, statements):
    """Each round asks first with the broker's caches empty, and then again."""
    times = []
    for _ in range(rounds):
        empty_caches(broker)
        times.append([timed(ask_ours, path, parameters), timed(ask_ours, path, parameters),
                      *(timed(influxdb.query, text, "bench") for text in statements)])
    print(title)
    for ours, label in enumerate(["first", "again"]):
        report(f"{label}, ms", [row[ours] for row in times])
        for theirs, text in enumerate(statements, 2):
            report(f"{label}, over {text[7:45]}", [row[ours] / row[theirs] for row in times], 2)


@contextlib.contextmanager
def filled(fleets, more_types=(), **options):
    """A broker and an InfluxDB with the same points; then the HTTP port, a token and MongoDB."""
    port = free_port()
    with database() as replica_set, scratch() as folder:
        influxdb = InfluxDb(folder)
        (folder / "types").write_text(json.dumps({"types": [
            *({"name": name, "topic": name + "/{device}"} for name in fleets), *more_types]}))
        with storing_broker(folder, replica_set.uri, types_file=folder / "types", http_listen=port,
                            flush_budget=5000, **{"rollups": "none", **options}) as broker:
            try:
                influxdb.start()
                influxdb.query("CREATE DATABASE bench")
                fill(broker, influxdb, fleets)
                user = [PROGRAM, "user", "--mongodb-uri", replica_set.uri]
                subprocess.check_output([*user, "add", "root", "--role", "admin", "--password="])
                token = subprocess.check_output([*user, "token", "root", "bench"],
                                                text=True).strip()
                yield broker, influxdb, port, token, replica_set
            finally:
                influxdb.kill()


def compare_all(rounds, fleets, questions, **options):
    with filled(fleets, **options) as (broker, influxdb, port, token, _):
        for question in questions:
            compare(broker, partial(ask, port, token), influxdb, rounds, *question)


def run(rounds):
    compare_all(rounds, FLEETS, QUESTIONS, ring_pages=10000)
