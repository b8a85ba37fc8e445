"""What a fleet costs whose devices each send a point a second, beside two time-series databases."""
import contextlib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pymongo

from ingest import PAGE_POINTS, run_stored
from measure import (bare_broker, cpu_seconds, database, paced, report, scratch, storing_broker,
                     written_bytes)
from rivals import DATABASE, InfluxDb, VictoriaMetrics, lines_of, running
from space import disk_bytes
from stack.process import wait_for

# One page for each device, so that all the work is in it.
SECONDS = PAGE_POINTS


class Meter:
    """What servers use from now on."""

    def __init__(self, **servers):
        self.servers = servers
        self.start = self.totals()

    def totals(self):
        return {name: (cpu_seconds(server) * 1e6, written_bytes(server))
                for name, server in self.servers.items()}

    def read(self, points):
        """The µs and the bytes of each server, for one point."""
        return {name: [(now - before) / points for now, before in zip(total, self.start[name])]
                for name, total in self.totals().items()}


def flood(devices):
    """The same number of points as lines for the peers, and the disk that they take."""
    with database() as servers, pymongo.MongoClient(servers.uri) as client:
        run_stored(servers, 0, "rows", devices, devices * SECONDS)
        return lines_of(client.ringstore.pages.find()), disk_bytes(client.ringstore, "pages")


def feed(server, lines, devices):
    start = time.monotonic()
    for second in range(SECONDS):
        server.write(lines[second * devices:(second + 1) * devices], DATABASE)
        time.sleep(max(0, start + second + 1 - time.monotonic()))


@contextlib.contextmanager
def collector(broker):
    """A subscriber that does nothing, which no real collector can beat."""
    with subprocess.Popen(["mosquitto_sub", "-p", str(broker.port), "-t", "devices/#", "-q", "1"],
                          stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def one_round(devices):
    """All run side by side, from an empty database to the last page."""
    lines, flooded = flood(devices)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        servers = enter(database())
        db = enter(pymongo.MongoClient(servers.uri, heartbeatFrequencyMS=600000)).ringstore
        brokers = {"bare": enter(bare_broker()), "subscribed": enter(bare_broker()),
                   "broker": enter(storing_broker(enter(scratch()), servers.uri))}
        peers = {"InfluxDB": enter(running(InfluxDb)),
                 "VictoriaMetrics": enter(running(VictoriaMetrics))}
        loads = [enter(paced(broker, devices, devices, SECONDS)) for broker in brokers.values()]
        pool = enter(ThreadPoolExecutor(5))
        meter = Meter(**brokers, **peers, mongod=servers.members[0],
                      collector=enter(collector(brokers["subscribed"])))
        for done in [*map(pool.submit, loads),
                     *(pool.submit(feed, peer, lines, devices) for peer in peers.values())]:
            done.result()
        wait_for(lambda: db.pages.count_documents({"count": PAGE_POINTS}) == devices, "the pages")
        return meter.read(len(lines)), disk_bytes(db, "pages") / flooded


def added_over_peers(costs):
    cpu = {name: cost[0] for name, cost in costs.items()}
    theirs = cpu["subscribed"] + cpu["collector"] + min(cpu["InfluxDB"], cpu["VictoriaMetrics"])
    return (cpu["broker"] + cpu["mongod"] - cpu["bare"]) / (theirs - cpu["bare"])


def run(rounds):
    for devices in (200, 2000):
        runs, disks = zip(*(one_round(devices) for _ in range(rounds)))
        print(f"{devices:,} devices, a point a second each, for {SECONDS} s")
        for name in runs[0]:
            report(f"{name}, µs a point", [one[name][0] for one in runs], 1)
            report("  bytes written a point", [one[name][1] for one in runs])
        report("added to the bare broker, over what the peers add",
               list(map(added_over_peers, runs)), 2)
        report("disk of the pages, over that after a flood", disks, 2)
