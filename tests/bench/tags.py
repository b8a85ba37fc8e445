"""Writing over HTTP, and choosing a few devices by tag from fleets of two sizes."""
import contextlib
import http.client
import statistics
import urllib.parse

from measure import report
from questions import START, filled, timed
from stack.counters import Counters

FLEETS = (1000, 100000)
CHOSEN, REPORTS, BATCH = 10, 5, 5000


def request(connection, path, parameters, body=None):
    """The API takes its token in a header."""
    headers = {"Authorization": f"Bearer {parameters.pop('p')}"} if "p" in parameters else {}
    connection.request("POST" if body else "GET", f"{path}?{urllib.parse.urlencode(parameters)}",
                       body, headers)
    with connection.getresponse() as response:
        answer = response.read()
    if response.status >= 300 or not (body or b"device7" in answer):
        raise SystemExit(answer[-1000:])


def batches(devices):
    lines = [f"room,building=b{device // CHOSEN},floor={device % 4},name=device7{device} "
             f"temp={20 + step}.5,humidity={device % 60} {START + step * 10000}"
             for step in range(REPORTS) for device in range(devices)]
    return ["\n".join(lines[first:first + BATCH]) for first in range(0, len(lines), BATCH)]


def write_all(connection, login, bodies):
    for body in bodies:
        request(connection, "/write", {"precision": "ms", **login}, body)


def choosing_ms(connection, login, path, question):
    """Of a building that was asked about before."""
    return statistics.median(timed(request, connection, path, {**question(number % 20), **login})
                             for number in range(200))


def in_influxql(number):
    return {"q": f"SELECT mean(temp) FROM room WHERE building = 'b{number}' GROUP BY \"name\""}


def measure(devices):
    with filled({}, [{"name": "room", "topic": "room/{device}"}]) as (
            broker, influxdb, port, token,
            _), contextlib.closing(Counters(broker.port)) as counters:
        ours = http.client.HTTPConnection("127.0.0.1", port), {"p": token}
        theirs = http.client.HTTPConnection("127.0.0.1", influxdb.port), {"db": "bench"}
        bodies = batches(devices)
        their_writing = timed(write_all, *theirs, bodies)
        figures = {"writing, over InfluxDB": timed(write_all, *ours, bodies) / their_writing}
        counters.wait_until_stored(len(bodies), 600)
        ours[0].close()
        figures["InfluxQL, ms"] = choosing_ms(*ours, "/query", in_influxql)
        figures["HTTP API, ms"] = choosing_ms(
            *ours, "/api/v1/points", lambda number: {"tags": f"building=b{number}", "latest": 1})
        figures["the list of devices, ms"] = choosing_ms(
            *ours, "/api/v1/devices", lambda number: {"tags": f"building=b{number}"})
        figures["InfluxDB, ms"] = choosing_ms(*theirs, "/query", in_influxql)
        return figures


def run(rounds):
    for devices in FLEETS:
        runs = [measure(devices) for _ in range(rounds)]
        print(f"{devices:,} series, of which {CHOSEN} are chosen")
        for label in runs[0]:
            report(label, [figures[label] for figures in runs], 2)
