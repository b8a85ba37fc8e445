"""CSV rows a second into MongoDB, and how time and memory grow with the file."""
import contextlib
import random
import subprocess
import time

import pymongo

from measure import database, peak_mib, report, scratch
from stack.mosquitto import PROGRAM

ROWS = 2000000
ENDLESS = "--ring-pages=0"


def write_file(path, rows, devices):
    chance = random.Random(1)
    with open(path, "w") as file:
        file.write("device,time,temp,humidity,pressure,wind\n")
        for row in range(rows):
            moment = time.strftime("%F %T", time.gmtime(1600000000 + row // devices * 10))
            file.write(f"d{row % devices},{moment},{chance.gauss(12, 5):.1f},"
                       f"{chance.randrange(100)},{chance.gauss(1013, 5):.1f},"
                       f"{chance.random() * 9:.1f}\n")
    return path


def run_import(uri, path, *flags):
    """Seconds, and MiB resident."""
    start = time.monotonic()
    process = subprocess.Popen([PROGRAM, "import", path, *flags, "--mongodb-uri", uri],
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        # An ended process has no memory figures.
        with contextlib.suppress(IndexError):
            peak = peak_mib(process)
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit("the import failed")
    return time.monotonic() - start, peak


def run(rounds):
    with database() as servers, scratch() as folder, pymongo.MongoClient(servers.uri) as client:
        def first_import(path):
            client.drop_database("ringstore")
            return run_import(servers.uri, path, ENDLESS)

        for devices in (1, 100):
            small = write_file(folder / "small.csv", ROWS // 10, devices)
            large = write_file(folder / "large.csv", ROWS, devices)
            runs = [(first_import(small), first_import(large),
                     run_import(servers.uri, large, ENDLESS))
                    for _ in range(rounds)]
            print(f"Importing {ROWS:,} CSV rows of six columns, devices: {devices}")
            report("rows a second", [ROWS / large[0] for _, large, _ in runs])
            report("the same again, all known", [ROWS / again[0] for _, _, again in runs])
            report("time, over that of a tenth",
                   [large[0] / small[0] for small, large, _ in runs], 1)
            report("peak resident memory, MiB", [large[1] for _, large, _ in runs])
            report("that of a tenth", [small[1] for small, _, _ in runs])
