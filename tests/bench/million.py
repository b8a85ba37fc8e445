"""Fleets with a point a minute through two brokers into the full cluster. It runs once.

Halfway through each, one broker is lost with its disk, and its devices with it.
"""
import contextlib
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pymongo

from measure import cpu_seconds, paced, peak_mib, report, scratch, storing_broker
from stack.counters import Counters
from stack.mongodb import Cluster
from stack.process import wait_for

FLEETS = [(10000, 120), (100000, 120), (1000000, 1200)]


class Side:
    """A broker with half of the fleet."""

    def __init__(self, stack, uri, devices, first, seconds):
        enter = stack.enter_context
        self.devices, self.seconds = devices, seconds
        self.broker = enter(storing_broker(enter(scratch()), uri, memory_max="4GiB"))
        self.counters = enter(contextlib.closing(Counters(self.broker.port)))
        self.publish = enter(paced(self.broker, devices, devices // 60, seconds, first=first))
        self.cpu = None

    def run(self):
        self.publish()
        self.cpu = cpu_seconds(self.broker)
        self.mib = peak_mib(self.broker)
        self.block_bytes = self.counters["memory_bytes"] / self.counters["devices_active"]

    @property
    def points(self):
        return self.devices // 60 * self.seconds

    def lose(self):
        """The promise is for points that are 2 s old."""
        time.sleep(2)
        self.broker.kill()
        shutil.rmtree(self.broker.journal)

    def __str__(self):
        names = ["received", "logged", "stored", "taken_over", "devices_active"]
        return ", ".join(f"{self.counters[name]:,} {name}" for name in names)


def count_points(db, first_id):
    """Of the devices from this id on or before it, in pages or only in the log."""
    marks = {page["device"]: page
             for page in db.pages.find({}, {"device": 1, "end": 1, "marks": 1})}
    found = [0, 0]
    for device, page in marks.items():
        found[int(device.split("-")[1]) > first_id] += page["end"]
    for document in db.log.find({}, {"points.device": 1, "points.mark": 1}):
        for point in document["points"]:
            stored = marks.get(point["device"], {}).get("marks", {}).get(document["_id"][:16], 0)
            found[int(point["device"].split("-")[1]) > first_id] += point["mark"] > stored
    return found


def time_takeover(lost, taker):
    """None if it has not ended soon after the taker's load."""
    lost.run()
    lost.lose()
    start = time.monotonic()
    with contextlib.suppress(TimeoutError):
        wait_for(lambda: "its log has been stored" in taker.broker.log, "the takeover",
                 lost.seconds + 75)
        return time.monotonic() - start


def run_fleet(cluster, devices, seconds):
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(pymongo.MongoClient(cluster.uri)).ringstore
        db.client.drop_database(db)
        sides = [Side(stack, cluster.uri, devices // 2, 0, seconds),
                 Side(stack, cluster.uri, devices // 2, devices // 2, seconds // 2)]
        pool = stack.enter_context(ThreadPoolExecutor())
        before = sum(map(cpu_seconds, cluster.servers))
        start = time.monotonic()
        loads = [pool.submit(sides[0].run), pool.submit(time_takeover, sides[1], sides[0])]
        while wait(loads, 60).not_done:
            print(f"  {time.monotonic() - start:4.0f} s: {sides[0]}; {sides[1]}", flush=True)
        loads[0].result()
        if loads[1].result():
            report("from the loss until its log is in pages, s", [loads[1].result()])
        report("points taken over, of those that it had",
               [sides[0].counters["taken_over"] / sides[1].points], 2)
        points = sum(side.points for side in sides)
        report("brokers, µs a point", [sum(side.cpu for side in sides) / points * 1e6], 1)
        report("cluster, µs a point",
               [(sum(map(cpu_seconds, cluster.servers)) - before) / points * 1e6], 1)
        report("blocks and waiting points, bytes a device", [sides[1].block_bytes])
        report("broker's peak resident memory, bytes a device",
               [sides[1].mib * 2 ** 20 / sides[1].devices])
        sides[0].lose()
        for side, found in zip(sides, count_points(db, devices // 2)):
            report("lost with a broker's disk", [side.points - found])


def run(_rounds):
    with scratch() as folder:
        cluster = Cluster(folder)
        try:
            cluster.start()
            for devices, seconds in FLEETS:
                print(f"{devices:,} devices, a point a minute, for {seconds} s", flush=True)
                run_fleet(cluster, devices, seconds)
        finally:
            cluster.kill()
