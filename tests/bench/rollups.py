"""What `rollups 1h:5y` costs in speed, writes and disk, and what it saves a long question."""
import contextlib
import math
import random
import time

import pymongo

import questions
from measure import blast, cpu_seconds, database, paced, report, scratch, storing_broker
from stack.counters import Counters
from stack.process import wait_for
from wire import Publisher

TIERS = "1h:5y"
MESSAGES = 2000000
YEAR = {"from": questions.START, "to": questions.START + 365 * questions.DAY}
DAILY_MEANS = ("A year of daily means, from a point a minute", "devices/year0/points",
               {**YEAR, "every": "1d", "stats": "mean", "fields": "temp"},
               [f"SELECT mean(temp) FROM year WHERE {questions.within(YEAR)} GROUP BY time(1d)"])


@contextlib.contextmanager
def fresh_site(replica_set, **options):
    with scratch() as folder, pymongo.MongoClient(replica_set.uri) as client:
        client.drop_database("ringstore")
        with storing_broker(folder, replica_set.uri, **options) as broker:
            yield broker, client.ringstore


def ingest(replica_set, devices, **options):
    """Points a second, and the broker's processor time for each."""
    with fresh_site(replica_set, **options) as (broker, db):
        start = blast(broker, 1, devices, MESSAGES)
        wait_for(lambda: db.pages.count_documents(
            {"start": MESSAGES // devices - 200, "count": 200}, hint="newest") == devices,
            "the last point", 600)
        return MESSAGES / (time.monotonic() - start), cpu_seconds(broker) / MESSAGES * 1e6


def compare_ingest(replica_set, rounds, title, devices, **options):
    runs = [(ingest(replica_set, devices, rollups="none", **options),
             ingest(replica_set, devices, rollups=TIERS, **options)) for _ in range(rounds)]
    print(title)
    report("without, points a second", [without[0] for without, _ in runs])
    report("with them, over that", [ours[0] / without[0] for without, ours in runs], 2)
    report("broker's CPU, µs more a point", [ours[1] - without[1] for without, ours in runs], 2)


def count_writes(replica_set, **options):
    """Of 100 devices that each send 100 points a second, until they have been folded twice."""
    def written():
        counts = replica_set.members[0].admin("serverStatus")["opcounters"]
        return counts["insert"] + counts["update"] + counts["delete"]

    with fresh_site(replica_set, **options) as (broker, db), \
            paced(broker, 100, 10000, 90) as publish:
        before = written()
        publish()
        with contextlib.closing(Counters(broker.port)) as counters:
            counters.wait_until_stored(900000)
        wait_for(lambda: not db.rollups.find_one({"series": 0, "through": {"$lte": 9000 - 4096}}),
                 "the folding")
        return written() - before


def weather(minute, dice):
    sun = math.sin(minute / 1440 * 2 * math.pi) + 2 * math.sin(minute / 525600 * 2 * math.pi)
    return {"ts": 1577836800000 + minute * 60000 + dice.randrange(1000),
            "temp": round(10 + 5 * sun + dice.gauss(0, 0.3), 1), "wind": dice.randrange(90) / 10,
            "humidity": round(60 - 9 * sun + dice.gauss(0, 2)), "energy": minute * 7 / 1000}


def report_disk(replica_set):
    dice = random.Random(1)
    with fresh_site(replica_set, rollups=TIERS) as (broker, db):
        with Publisher(broker.port) as publisher:
            sent = publisher.publish(("devices/d/data", weather(minute, dice))
                                     for minute in range(5 * 525600))
        with contextlib.closing(Counters(broker.port)) as counters:
            counters.wait_until_stored(sent, 600)
        wait_for(lambda: db.rollups.find_one({"series": 0})["through"] > sent - 4096, "the folding")
        db.client.admin.command("fsync")
        sizes = db.command("collStats", "rollups")
    print("Five years of hours, from four fields a minute")
    report("documents, MB", [sizes["size"] / 1e6], 2)
    report("disk with indexes, MB", [(sizes["totalSize"] - sizes["freeStorageSize"]) / 1e6], 2)


def run(rounds):
    with database() as replica_set:
        compare_ingest(replica_set, rounds, "Full speed, 1,000 devices, into empty rings", 1000)
        compare_ingest(replica_set, rounds, "Full speed, 50 devices, through rings of 10,000", 50,
                       ring_pages=50)
        print("A live fleet")
        report("writes with them, over those without",
               [count_writes(replica_set, rollups=TIERS)
                / count_writes(replica_set, rollups="none")], 3)
        report_disk(replica_set)
    for tiers in (TIERS, TIERS + ",1d:50y"):
        print(f"With {tiers}")
        questions.compare_all(rounds, {"year": (1, 525600, 60000)}, [DAILY_MEANS], rollups=tiers)
