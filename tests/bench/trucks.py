"""A fleet of trucks as line protocol: moving it in, and its questions, beside InfluxDB."""
import contextlib
import http.client
import json
import random
import statistics
import subprocess
import time
import urllib.parse

from importing import run_import
from measure import database, report, scratch, storing_broker
from questions import DAY, START, empty_caches, timed
from stack.influxdb import InfluxDb
from stack.mosquitto import PROGRAM
from stack.process import free_port, wait_for

TRUCKS, REPORTS, STEP = 2000, 2500, 100000
HOUR = DAY // 24
FLEETS = ["east", "north", "south", "west"]
MODELS = ["flatbed", "reefer", "tanker"]


def during(hours):
    return f"time >= {START + DAY}ms AND time < {START + DAY + hours * HOUR}ms"


QUESTIONS = {
    "last position of a fleet":
        "SELECT last(lat), lon FROM readings WHERE fleet = 'east' GROUP BY truck, driver",
    "trucks that are low on fuel":
        "SELECT * FROM (SELECT last(fuel) AS fuel FROM engine WHERE fleet = 'east' "
        "GROUP BY truck, driver) WHERE fuel < 0.1 GROUP BY truck, driver",
    "trucks with a high load":
        "SELECT * FROM (SELECT last(load) AS load, last(capacity) AS capacity FROM engine "
        "WHERE fleet = 'north' GROUP BY truck) WHERE load > 0.9 * capacity GROUP BY truck",
    "trucks that stood still":
        f"SELECT speed FROM (SELECT mean(speed) AS speed FROM readings WHERE fleet = 'south' AND "
        f"{during(1)} GROUP BY time(10m), truck, driver) WHERE speed < 1 GROUP BY truck, driver",
    "long drives in four hours":
        "SELECT periods FROM (SELECT count(speed) AS periods FROM (SELECT mean(speed) AS speed "
        f"FROM readings WHERE fleet = 'west' AND {during(4)} GROUP BY time(10m), truck) "
        "WHERE speed > 1 GROUP BY truck) WHERE periods > 22 GROUP BY truck",
    "long drives in a day":
        "SELECT periods FROM (SELECT count(speed) AS periods FROM (SELECT mean(speed) AS speed "
        f"FROM readings WHERE fleet = 'west' AND {during(24)} GROUP BY time(10m), truck) "
        "WHERE speed > 1 GROUP BY truck) WHERE periods > 60 GROUP BY truck",
    "consumption while moving, by fleet":
        "SELECT mean(consumption) FROM readings WHERE speed > 1 GROUP BY fleet",
    "hours driven each day":
        "SELECT count(speed) / 6 FROM (SELECT mean(speed) AS speed FROM readings "
        f"WHERE {during(24)} GROUP BY time(10m), fleet, truck) WHERE speed > 1 AND {during(24)} "
        "GROUP BY time(1d), fleet, truck",
    "mean load, by fleet and model":
        "SELECT mean(share) FROM (SELECT load / capacity AS share FROM engine "
        "GROUP BY fleet, model) GROUP BY fleet, model",
    "daily activity, by fleet and model":
        "SELECT count(status) / 144 FROM (SELECT mean(status) AS status FROM engine "
        f"WHERE {during(24)} GROUP BY time(10m), fleet, model) WHERE status < 2 AND {during(24)} "
        "GROUP BY time(1d), fleet, model",
    "breakdowns, by model":
        "SELECT count(change) FROM (SELECT difference(max(status)) AS change FROM engine "
        f"WHERE {during(24)} GROUP BY time(1h), model, truck) WHERE change > 0 GROUP BY model",
    "the ten fastest": "SELECT top(speed, truck, 10) FROM (SELECT max(speed) AS speed "
                       f"FROM readings WHERE {during(24)} GROUP BY truck)",
}


def write_export(path):
    """Each truck has two series. It drives and rests by turns."""
    dice = random.Random(1)
    with open(path, "w") as file:
        file.write("# DDL\nCREATE DATABASE bench\n# DML\n# CONTEXT-DATABASE: bench\n")
        for truck in range(TRUCKS):
            tags = (f"driver=driver{dice.randrange(500)},fleet={dice.choice(FLEETS)},"
                    f"model={dice.choice(MODELS)},truck=truck{truck}")
            lat, lon, fuel, load = dice.uniform(40, 55), dice.uniform(0, 20), dice.random(), 0
            capacity, is_moving, status = dice.choice([1500, 2000, 5000]), True, 0
            for ms in range(START, START + REPORTS * STEP, STEP):
                if dice.random() < 0.02:
                    is_moving, load = not is_moving, dice.randrange(capacity)
                    status = dice.choice([0, 0, 0, 1, 5])
                speed = dice.uniform(30, 90) * is_moving
                lat, lon = lat + speed / 1e4, lon + speed / 2e4
                fuel = (fuel - speed / 2e4) % 1
                file.write(
                    f"readings,{tags} lat={lat:.5f},lon={lon:.5f},speed={speed:.1f},"
                    f"heading={dice.randrange(360)},consumption={speed / 3:.1f} {ms}000000\n"
                    f"engine,{tags} fuel={fuel:.3f},load={load},capacity={capacity},"
                    f"status={status}i {ms}000000\n")
    return path


def compare_imports(path, uri, influxdb):
    """Once, as it takes minutes."""
    seconds, peak = run_import(uri, path)
    start = time.monotonic()
    subprocess.run(["influx", "-host", "127.0.0.1", "-port", str(influxdb.port), "-import", "-path",
                    path], check=True, capture_output=True)
    print(f"Importing {2 * TRUCKS * REPORTS:,} points of {2 * TRUCKS:,} series")
    report("seconds", [seconds], 1)
    report("times as fast as influx -import", [(time.monotonic() - start) / seconds], 2)
    report("peak resident memory, MiB", [peak])
    wait_for(lambda: not any(wal.stat().st_size for wal in influxdb.folder.rglob("*.wal")),
             "InfluxDB to write its files", 600)


def ask(port, parameters, statement):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/query?" + urllib.parse.urlencode(
            {"q": statement, "epoch": "ms", **parameters}))
        return connection.getresponse().read()


def count_rows(body):
    [result] = json.loads(body)["results"]
    if set(result) != {"statement_id", "series"}:
        raise SystemExit(body[-1000:])
    return sum(len(series["values"]) for series in result["series"])


def compare_questions(rounds, broker, ours, theirs):
    ratios = {"first": [], "again": []}
    for title, statement in QUESTIONS.items():
        if count_rows(ask(*ours, statement)) != count_rows(ask(*theirs, statement)):
            raise SystemExit(f"the answers differ: {title}")
        times = []
        for _ in range(rounds):
            empty_caches(broker)
            times.append([timed(ask, *server, statement) for server in (ours, ours, theirs)])
        print(title.capitalize())
        report("InfluxDB, ms", [row[2] for row in times])
        for index, (label, medians) in enumerate(ratios.items()):
            report(f"{label}, over InfluxDB", [row[index] / row[2] for row in times], 2)
            medians.append(statistics.median(row[index] / row[2] for row in times))
    print("Their geometric mean")
    for label, medians in ratios.items():
        report(f"{label}, over InfluxDB", [statistics.geometric_mean(medians)], 2)


def run(rounds):
    port = free_port()
    with database() as replica_set, scratch() as folder:
        influxdb = InfluxDb(folder)
        try:
            influxdb.start()
            compare_imports(write_export(folder / "export"), replica_set.uri, influxdb)
            user = [PROGRAM, "user", "--mongodb-uri", replica_set.uri]
            subprocess.check_output([*user, "add", "root", "--role", "admin", "--password="])
            token = subprocess.check_output([*user, "token", "root", "bench"], text=True).strip()
            with storing_broker(folder, replica_set.uri, http_listen=port) as broker:
                compare_questions(rounds, broker, (port, {"p": token}),
                                  (influxdb.port, {"db": "bench"}))
        finally:
            influxdb.kill()
