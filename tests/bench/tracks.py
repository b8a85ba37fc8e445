"""A month of 200 vehicles: distance, visits and trips. InfluxDB only fetches the points."""
import contextlib
import http.client
import json
import statistics
import subprocess
import urllib.parse

import pymongo

from journeys import Journey
from measure import report, scratch
from questions import filled, timed
from stack.mosquitto import PROGRAM
from stack.process import wait_for

VEHICLES, DAYS, START, HOUR = 200, 30, 1746057600, 3600
MONTH = {"from": START, "to": START + DAYS * 24 * HOUR}
QUESTIONS = {"the distance of each": {"stats": "distance"},
             "who was at a depot": {"visits": "true", "near": "48,11,200"},
             "all trips": {"trips": "true"}}


def write_export(path):
    """Each has a fix a minute, and returns to one of four depots at night. Returns the metres."""
    metres = 0
    with open(path, "w") as file:
        file.write("# DDL\nCREATE DATABASE bench\n# DML\n# CONTEXT-DATABASE: bench\n")
        for number in range(VEHICLES):
            way = Journey(number, START, 60, place=(48 + number % 4, 11))
            for _ in range(DAYS):
                speed = way.dice.uniform(5, 20)
                way.rest(7 * HOUR).move(3 * HOUR, speed).rest(3 * HOUR).turn(180)
                way.move(3 * HOUR, speed).rest(8 * HOUR).turn(way.dice.uniform(0, 360))
                way.lat, way.lon = 48 + number % 4, 11
            metres += way.metres
            file.writelines(
                f"gps,van=v{number} lat={fix['lat']},lon={fix['lon']} {fix['ts']}000000\n"
                for fix in way.fixes)
    return metres


def get(port, path, parameters, headers=()):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}", None,
                           dict(headers))
        return connection.getresponse().read()


def ask(port, token, question):
    """Follows the cursors."""
    devices, cursor = [], {}
    while cursor is not None:
        reply = json.loads(get(port, "/api/v1/points",
                               {**MONTH, **question, "limit": 10000, **cursor},
                               {"Authorization": f"Bearer {token}"}))
        if "devices" not in reply or "partial" in reply:
            raise SystemExit(str(reply)[-1000:])
        devices += reply["devices"]
        cursor = reply["next"] and {"cursor": reply["next"]}
    return devices


def fetch(influxdb):
    body = get(influxdb.port, "/query", {
        "db": "bench", "epoch": "ms", "chunked": "true",
        "q": f"SELECT lat, lon FROM gps WHERE time >= {MONTH['from']}s AND time < {MONTH['to']}s "
             "GROUP BY van"})
    if body.count(b"[") < VEHICLES * DAYS * 1440:
        raise SystemExit(body[-1000:])


def run(rounds):
    with scratch() as folder, filled({}, [{"name": "gps", "topic": "gps/{device}"}],
                                     rollups="1h:5y,1d:50y") as (broker, influxdb, port, token, db):
        metres = write_export(folder / "export")
        subprocess.check_output([PROGRAM, "import", folder / "export", "--mongodb-uri", db.uri])
        subprocess.run(["influx", "-host", "127.0.0.1", "-port", str(influxdb.port), "-import",
                        "-path", folder / "export"], check=True, capture_output=True)
        wait_for(lambda: not any(wal.stat().st_size for wal in influxdb.folder.rglob("*.wal")),
                 "InfluxDB to write its files", 600)
        with pymongo.MongoClient(db.uri) as client:
            wait_for(lambda: client.ringstore.rollups.count_documents(
                {"series": 0, "through": {"$gt": DAYS * 1300}}) == VEHICLES, "the rollups", 120)
        theirs = [timed(fetch, influxdb) for _ in range(rounds)]
        print(f"{VEHICLES} vehicles, {VEHICLES * DAYS * 1440:,} fixes")
        report("InfluxDB fetching them, ms", theirs)
        for title, question in QUESTIONS.items():
            first = timed(ask, port, token, question)
            again = [timed(ask, port, token, question) for _ in range(rounds)]
            report(f"{title}, over that: at first", [first / statistics.median(theirs)], 3)
            report("  again", [ms / statistics.median(theirs) for ms in again], 3)
        found = ask(port, token, QUESTIONS["the distance of each"])
        report("distance over the true one",
               [sum(entry["buckets"][0]["distance"] for entry in found) / metres], 3)
