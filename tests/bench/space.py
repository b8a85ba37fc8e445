"""Disk and mongod's processor time, beside a time-series collection and VictoriaMetrics."""
import datetime
import subprocess

import pymongo

from ingest import DEVICES, MESSAGES, run_stored
from measure import cpu_seconds, database, report
from rivals import DATABASE, VictoriaMetrics, lines_of, running
from stack.mosquitto import PROGRAM
from stack.process import ROOT, wait_for
from unpack import rows_of

DATA = ROOT.parent / "shared/data"
REAL = [("weather/weather.csv", "origin", "hours"),
        ("gps/O_ASSEN-gps-2019.csv", "tag-local-identifier", "minutes")]
BATCH = 10000
JANUARY_2026_MS = 1767225600000


def disk_bytes(db, *collections):
    """With indexes, and without the space that the files hold free."""
    db.client.admin.command("fsync")
    total = 0
    for name in collections:
        stats = db.command("collStats", name)
        for table in (stats["wiredTiger"], *stats["indexDetails"].values()):
            blocks = table["block-manager"]
            total += blocks["file size in bytes"] - blocks["file bytes available for reuse"]
    return total


def fill_series(replica_set, db, granularity):
    """Returns the number of points, and mongod's µs for each.

    This is its best case: each device's points come together, and a late one closes its last
    bucket, which is compressed only then.
    """
    points = [{"device": page["device"], **row}
              for page in db.pages.find().sort([("device", 1), ("pn", 1)]) for row in rows_of(page)]
    db.create_collection("series", timeseries={"timeField": "time", "metaField": "device",
                                               "granularity": granularity})
    before = cpu_seconds(replica_set.members[0])
    for first in range(0, len(points), BATCH):
        db.series.insert_many(points[first:first + BATCH], ordered=False)
    cost = (cpu_seconds(replica_set.members[0]) - before) / len(points) * 1e6
    db.series.insert_many({"device": device, "time": datetime.datetime(2037, 1, 1)}
                          for device in db.pages.distinct("device"))
    return len(points), cost


def within_one_month(lines):
    """VictoriaMetrics keeps months apart, which would count against it when a month begins."""
    pairs = [line.rsplit(" ", 1) for line in lines]
    shift = JANUARY_2026_MS - int(pairs[0][1])
    return [f"{point} {int(ms) + shift}" for point, ms in pairs]


def victoria_bytes(lines):
    """With its index, and after it has merged all that it can."""
    with running(VictoriaMetrics) as server:
        for first in range(0, len(lines), BATCH):
            server.write(lines[first:first + BATCH], DATABASE)
        values = sum(line.count("=") - 1 for line in lines)

        def is_merged():
            server.call("/internal/force_flush")
            server.call("/internal/force_merge")
            return server.metric('vm_rows{type="storage/') == values \
                and server.metric('vm_parts{type="storage/') == 1

        wait_for(is_merged, "its merge", 120)
        return server.metric("vm_data_size_bytes")


def simulated_round(replica_set, db):
    run_stored(replica_set, 0, "packed", m=2000, flush_budget=200)
    grown_pages = disk_bytes(db, "pages", "devices")
    run_stored(replica_set, 0, "packed", m=2000, flush_interval="10m", memory_max="1GiB")
    whole_pages = disk_bytes(db, "pages", "devices")
    victoria = victoria_bytes(within_one_month(lines_of(db.pages.find())))
    packed_cpu = run_stored(replica_set, 0, "packed")["mongod"]
    packed = disk_bytes(db, "pages", "devices")
    rows_cpu = run_stored(replica_set, 0, "rows")["mongod"]
    rows = disk_bytes(db, "pages", "devices")
    points, series_cpu = fill_series(replica_set, db, "minutes")
    return (points, packed, rows, disk_bytes(db, "series"), packed_cpu, rows_cpu, series_cpu,
            victoria, whole_pages, grown_pages)


def real_round(replica_set, db, name, device, granularity):
    sizes = []
    for encoding in ("packed", "rows"):
        db.client.drop_database(db)
        subprocess.run([PROGRAM, "import", DATA / name, "--device-column", device, "--mongodb-uri",
                        replica_set.uri, "--page-encoding", encoding], check=True,
                       capture_output=True)
        sizes.append(disk_bytes(db, "pages"))
    return fill_series(replica_set, db, granularity)[0], *sizes, disk_bytes(db, "series")


def report_disk(runs):
    for index, name in enumerate(("packed", "rows", "time-series collection"), 1):
        report(f"{name}, bytes a point", [one[index] / one[0] for one in runs], 2)
    report("packed, over the time-series collection", [one[1] / one[3] for one in runs], 2)


def run(rounds):
    with database() as replica_set, pymongo.MongoClient(replica_set.uri) as client:
        for name, *how in REAL:
            if (DATA / name).exists():
                print(name)
                report_disk([real_round(replica_set, client.ringstore, name, *how)
                             for _ in range(rounds)])
        print(f"{MESSAGES:,} points of {DEVICES:,} simulated devices")
        runs = [simulated_round(replica_set, client.ringstore) for _ in range(rounds)]
        report_disk(runs)
        report("VictoriaMetrics, bytes a point", [one[7] / one[0] for one in runs], 2)
        for index, how in enumerate(("written whole", "written as they grow"), 8):
            report(f"packed pages of 2,000, {how}, bytes a point",
                   [one[index] / one[0] for one in runs], 2)
            report("  over VictoriaMetrics", [one[index] / one[7] for one in runs], 2)
        for index, name in enumerate(("packed", "rows", "time-series collection"), 4):
            report(f"{name}, mongod's µs a point", [one[index] for one in runs], 2)
        report("packed, over the time-series collection", [one[4] / one[6] for one in runs], 3)
