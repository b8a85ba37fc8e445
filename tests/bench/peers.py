"""Seven questions about a fleet that is reporting, beside InfluxDB and VictoriaMetrics."""
import contextlib
import functools
import http.client
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import time
import urllib.parse
from collections import namedtuple

from measure import database, peak_mib, scratch, storing_broker
from rivals import DATABASE, VictoriaMetrics, running
from stack.counters import Counters
from stack.influxdb import InfluxDb
from stack.mosquitto import PROGRAM
from stack.process import free_port, wait_for
from wire import Publisher, packet_of

STEP = 10000
MINUTE = 60000
HOUR = 60 * MINUTE
REPORTS_A_SECOND_MAX = 1000
# The devices, and the points that each has at first.
FLEETS = {"2000": (2000, 700), "20": (20, 700), "100000": (100000, 20)}
SMALL_MEMORY = "48MiB"

# `device` is None for a request about many, and `request` is None where the API has no such one.
Question = namedtuple("Question", "title influxql victoria device request")


def reading(dice):
    return {"temp": dice.randrange(150, 250) / 10, "humidity": float(dice.randrange(40, 60)),
            "wind": dice.randrange(90) / 10, "volts": dice.randrange(2250, 2350) / 10}


def send(port, peers, points):
    with Publisher(port) as publisher:
        publisher.publish((f"fleet/{device}", {"ts": ms, **fields})
                          for device, ms, fields in points)
    lines = [f"fleet,device={device} " + ",".join(f"{key}={value}" for key, value in fields.items())
             + f" {ms}" for device, ms, fields in points]
    for peer in peers:
        peer.write(lines, DATABASE)


def fill(broker, peers, devices, points):
    dice = random.Random(1)
    start = int(time.time() * 1000) - points * STEP
    stream = ((f"d{device}", start + index * STEP + device * STEP // devices, reading(dice))
              for index in range(points) for device in range(devices))
    while batch := [point for _, point in zip(range(20000), stream)]:
        send(broker.port, peers, batch)
    with contextlib.closing(Counters(broker.port)) as counters:
        # A large fleet always has unfilled pages that wait for their turn.
        wait_for(lambda: counters["stored"] == devices * points or counters["page_writes"]
                 >= counters["registry_writes"] >= devices > 10000, counters, 1200)
    wait_for(lambda: not any(path.stat().st_size for path in peers[0].folder.rglob("*.wal")),
             "InfluxDB to write its files", 600)


def report_for_ever(port, peers, devices):
    """The broker gets each message as it comes, and the peers a batch each second."""
    dice = random.Random(2)
    rate = min(devices * 1000 // STEP, REPORTS_A_SECOND_MAX)
    sent, began = 0, time.monotonic()
    while True:
        lines = []
        with contextlib.suppress(OSError, http.client.HTTPException):
            with Publisher(port) as publisher:
                for _ in range(rate):
                    device, ms = f"d{sent % devices}", int(time.time() * 1000)
                    fields = reading(dice)
                    publisher.publish([(f"fleet/{device}", {"ts": ms, **fields})])
                    lines.append(f"fleet,device={device} " + ",".join(
                        f"{key}={value}" for key, value in fields.items()) + f" {ms}")
                    sent += 1
                    time.sleep(max(0, began + sent / rate - time.monotonic()))
            for peer in peers:
                peer.write(lines, DATABASE)
        if len(lines) < rate:
            time.sleep(0.1)
            began = time.monotonic() - sent / rate


def questions(dice, devices):
    """With other devices and another hour each time."""
    to = int(time.time() * 1000) - dice.randrange(0, 50 * MINUTE if devices < 10000 else 1000)
    span = {"from": to - HOUR, "to": to}
    within = f"time >= {to - HOUR}ms AND time < {to}ms"
    one, two, three, *eight = (f"d{number}" for number in dice.sample(range(devices), 11))

    def ranged(query, step):
        return "/api/v1/query_range", {"query": query, "start": (to - HOUR) / 1000,
                                       "end": to / 1000, "step": step}

    of_eight = " OR ".join(f"device = '{device}'" for device in eight)
    # A statement has at most 10,000 series.
    series = " SLIMIT 10000" if devices > 10000 else ""
    some = '{device=~"d.{1,4}"}' if devices > 10000 else ""
    return [
        Question("The latest value of one device",
                 f"SELECT last(temp) FROM fleet WHERE device = '{one}'",
                 ("/api/v1/query", {"query": f'last_over_time(fleet_temp{{device="{one}"}}[1h])'}),
                 one, {"latest": True, "fields": ["temp"]}),
        Question("An hour of its points",
                 f"SELECT temp FROM fleet WHERE device = '{two}' AND {within}",
                 ("/api/v1/export", {"match[]": f'fleet_temp{{device="{two}"}}',
                                     "start": (to - HOUR) / 1000, "end": to / 1000}),
                 two, {**span, "fields": ["temp"]}),
        Question("Its means by the minute",
                 f"SELECT mean(temp) FROM fleet WHERE device = '{three}' AND {within} "
                 "GROUP BY time(1m)",
                 ranged(f'avg_over_time(fleet_temp{{device="{three}"}}[1m])', 60),
                 three, {**span, "every": "1m", "stats": ["mean"], "fields": ["temp"]}),
        Question("Maxima of eight devices by 5 minutes",
                 f"SELECT max(temp) FROM fleet WHERE ({of_eight}) AND {within} "
                 "GROUP BY time(5m), device",
                 ranged(f'max_over_time(fleet_temp{{device=~"{"|".join(eight)}"}}[5m])', 300),
                 None, {**span, "devices": eight, "every": "5m", "stats": ["max"],
                        "fields": ["temp"]}),
        Question("The latest value of all", "SELECT last(temp) FROM fleet GROUP BY device" + series,
                 ("/api/v1/query", {"query": f"last_over_time(fleet_temp{some}[1h])"}),
                 None, {"type": "fleet", "latest": True, "fields": ["temp"], "limit": 10000}),
        Question("The mean of all by 10 minutes",
                 f"SELECT mean(temp) FROM fleet WHERE {within} GROUP BY time(10m)",
                 ranged("avg(avg_over_time(fleet_temp[10m]))", 600),
                 None, {**span, "type": "fleet", "every": "10m", "stats": ["mean"],
                        "fields": ["temp"], "combine": True}),
        Question("A mean over all, with a condition",
                 f"SELECT mean(temp) FROM fleet WHERE humidity > {dice.randrange(42, 58)} "
                 f"AND {within}", None, None, None),
    ]


def as_texts(request):
    return {key: ",".join(value) if isinstance(value, list) else str(value).lower()
            for key, value in request.items()}


def checked(reply):
    if any(word in reply for word in (b'"error"', b'"partial"')) or len(reply) < 60:
        raise SystemExit(reply[-1000:])


class Http:
    """A connection that is kept."""

    def __init__(self, port, token=None):
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.connection.connect()
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def get(self, path, parameters):
        self.connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}",
                                headers=self.headers)
        checked(self.connection.getresponse().read())

    def influxql(self, question, name=DATABASE):
        self.get("/query", {"q": question.influxql, "db": name, "epoch": "ms"})

    def victoria(self, question):
        self.get(*question.victoria)

    def api(self, question):
        self.get(f"/api/v1/devices/{question.device}/points" if question.device
                 else "/api/v1/points", as_texts(question.request))


class Mqtt(Publisher):
    def __init__(self, port):
        super().__init__(port)
        self.socket.sendall(packet_of(0x82, b"\0\1" + b"".join(
            bytes([0, len(topic)]) + topic + b"\0"
            for topic in (b"ringstore/v1/reply/#", b"ringstore/v1/fleet/reply/#"))))
        self.read_packet()

    def read_packet(self):
        self.stream.read(1)
        size = shift = 0
        while (byte := self.stream.read(1)[0]) > 127:
            size, shift = size | (byte & 127) << shift, shift + 7
        return self.stream.read(size | byte << shift)

    def ask(self, question):
        topic = f"get/{question.device}" if question.device else "fleet/get/bench"
        self.socket.sendall(self._publish(f"ringstore/v1/{topic}", question.request, 0, False, 0))
        checked(self.read_packet())


def ringstore_query(broker, question):
    flags = [f"--{key}" + ("" if value == "true" else f"={value}")
             for key, value in as_texts(question.request).items() if key != "devices"]
    devices = [question.device] if question.device else question.request.get("devices", [])
    subprocess.run([PROGRAM, "query", *devices, *flags, "--broker", broker.url], check=True,
                   capture_output=True)


def influx_command(influxdb, question):
    subprocess.run(["influx", "-port", str(influxdb.port), "-database", DATABASE, "-execute",
                    question.influxql], check=True, capture_output=True)


def timed(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return (time.perf_counter() - start) * 1000


def print_table(title, names, rows, ratios):
    """Each ratio is of one column over the least of some others."""
    print(f"{title}\n  {'ms':<38}" + "".join(f" {name:>10}" for name in names)
          + "".join(f"{name + ' /':>12}" for name in ratios))
    found = {name: [] for name in ratios}
    for label, times in rows.items():
        medians = {name: statistics.median(values) for name, values in times.items() if values}
        line = "".join(f"{medians[name]:>11.2f}" if name in medians else " " * 11 for name in names)
        for name, others in ratios.items():
            if name in medians:
                found[name].append(medians[name] / min(medians[o] for o in others if o in medians))
            line += f"{found[name][-1]:>12.2f}" if name in medians else " " * 12
        print(f"  {label:<38}{line}")
    print(f"  {'Geometric mean':<38}{' ' * 11 * len(names)}" + "".join(
        f"{statistics.geometric_mean(values):>12.2f}" for values in found.values()), flush=True)


class Site:
    def __init__(self, broker, token, peers, devices):
        self.broker, self.token, self.devices = broker, token, devices
        self.influxdb, self.victoria = peers
        self.dice = random.Random(3)

    def ours(self):
        return Http(self.broker.options["http_listen"], self.token)

    def compare(self, title, rounds):
        # Each opens a connection, and gives the call that asks over it.
        ways = {"InfluxQL": lambda: functools.partial(self.ours().influxql, name="ringstore"),
                "InfluxDB": lambda: Http(self.influxdb.port).influxql,
                "Victoria": lambda: Http(self.victoria.port).victoria,
                "API": lambda: self.ours().api,
                "MQTT": lambda: Mqtt(self.broker.port).ask,
                "command": lambda: functools.partial(ringstore_query, self.broker),
                "influx": lambda: functools.partial(influx_command, self.influxdb)}
        rows = {}
        for number in range(7):
            is_of_all = number >= 4
            for name, connect in ways.items():
                ask = connect()
                repeats = 2 if is_of_all or name in ("command", "influx") else 8
                for _ in range(rounds * (1 if is_of_all and self.devices > 10000 else repeats)):
                    question = questions(self.dice, self.devices)[number]
                    times = rows.setdefault(question.title, {}).setdefault(name, [])
                    if question.request or name.startswith("Influx"):
                        times.append(timed(ask, question))
        peers = ["InfluxDB", "Victoria"]
        print_table(title, list(ways), rows,
                    {"InfluxQL": peers, "API": peers, "MQTT": peers, "command": ["influx"]})

    def restart_broker(self, **options):
        self.broker.stop()
        connections = self.broker.log.count("connected to MongoDB")
        self.broker.options.update(options)
        self.broker.start()
        wait_for(lambda: self.broker.log.count("connected to MongoDB") > connections, "MongoDB")

    def compare_after_restarts(self, rounds):
        rows, names = {}, ["InfluxQL", "InfluxDB", "our start", "its start"]
        for number in list(range(7)) * rounds:
            question = questions(self.dice, self.devices)[number]
            times = rows.setdefault(question.title, {name: [] for name in names})
            self.influxdb.stop()
            times["its start"].append(timed(self.influxdb.start))
            times["InfluxDB"].append(timed(Http(self.influxdb.port).influxql, question))
            self.broker.stop()
            times["our start"].append(timed(self.restart_broker))
            times["InfluxQL"].append(timed(self.ours().influxql, question, "ringstore"))
        print_table("The first question after a restart", names, rows, {"InfluxQL": ["InfluxDB"]})


@contextlib.contextmanager
def reporting(devices, points):
    with contextlib.ExitStack() as stack:
        replica_set, folder = stack.enter_context(database()), stack.enter_context(scratch())
        peers = [stack.enter_context(running(kind)) for kind in (InfluxDb, VictoriaMetrics)]
        (folder / "types").write_text(json.dumps(
            {"types": [{"name": "fleet", "topic": "fleet/{device}"}]}))
        broker = stack.enter_context(storing_broker(
            folder, replica_set.uri, types_file=folder / "types", http_listen=free_port()))
        fill(broker, peers, devices, points)
        user = [PROGRAM, "user", "--mongodb-uri", replica_set.uri]
        subprocess.check_output([*user, "add", "root", "--role", "admin", "--password="])
        token = subprocess.check_output([*user, "token", "root", "bench"], text=True).strip()
        reporter = multiprocessing.Process(target=report_for_ever,
                                           args=(broker.port, peers, devices))
        reporter.start()
        stack.callback(reporter.kill)
        yield Site(broker, token, peers, devices)


def run(rounds):
    for name in os.environ.get("DEVICES", ",".join(FLEETS)).split(","):
        with reporting(*FLEETS[name]) as site:
            site.compare(f"{int(name):,} devices, with {FLEETS[name][1]} points each", rounds)
            print(f"  The broker has used {peak_mib(site.broker):.0f} MiB.")
            if name == "2000":
                site.compare_after_restarts(min(rounds, 3))
                site.restart_broker(memory_max=SMALL_MEMORY)
                site.compare(f"The same with memory_max {SMALL_MEMORY}", rounds)
