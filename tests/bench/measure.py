"""What the benchmarks share: a database, load, and medians with their spread."""
import contextlib
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from stack.mongodb import ReplicaSet
from stack.mosquitto import BUILD, PROGRAM, Mosquitto
from stack.process import wait_for


@contextlib.contextmanager
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="ringstore-bench-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextlib.contextmanager
def database(cache_gb=2):
    """A one-member replica set."""
    with scratch() as folder:
        replica_set = ReplicaSet(folder, cache_gb=cache_gb)
        try:
            replica_set.start()
            build = replica_set.members[0].admin("buildInfo")
            if build["debug"]:
                raise SystemExit(f"MongoDB {build['version']} is a debug build; use a release")
            yield replica_set
        finally:
            replica_set.kill()


@contextlib.contextmanager
def storing_broker(folder, uri, settings=(), **options):
    broker = Mosquitto(folder, {"mongodb_uri": uri, **options}, settings)
    try:
        broker.start()
        wait_for(lambda: "connected to MongoDB" in broker.log, "the set-up")
        yield broker
    finally:
        broker.stop()


def simulate(broker, qos, devices, count, rate=0):
    """Publishes with `ringstore simulate`, and returns the time at which it began."""
    arguments = [f"--qos={qos}", f"--devices={devices}", f"--count={count}", f"--rate={rate}"]
    start = time.monotonic()
    subprocess.run([PROGRAM, "simulate", "--broker", broker.url, *arguments], check=True,
                   capture_output=True)
    return start


@contextlib.contextmanager
def generator(name, *arguments):
    """A load generator that is ready. Calling what it yields runs it, and gives its figures."""
    with subprocess.Popen([BUILD / "tests" / name, *map(str, arguments)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        def run():
            figures = process.communicate(b"\n")[0].split()
            if process.returncode:
                raise SystemExit("the load generator failed")
            return [int(figure) for figure in figures]

        process.stdout.readline()
        yield run


def blast(broker, qos, devices, count):
    """Publishes as fast as the broker takes it, and returns the time at which it began."""
    with generator("load", broker.port, qos, devices, count) as publish:
        start = time.monotonic()
        publish()
    return start


def paced(broker, devices, rate, seconds, connections=1, listens=False, first=0):
    return generator("paced", broker.port, devices, connections, rate, rate * seconds, int(listens),
                     first)


@contextlib.contextmanager
def bare_broker(settings=()):
    with scratch() as folder:
        broker = Mosquitto(folder, None, settings)
        try:
            broker.start()
            yield broker
        finally:
            broker.stop()


def stored_points(pages):
    totals = pages.aggregate([{"$group": {"_id": None, "points": {"$sum": "$count"}}}])
    return sum(total["points"] for total in totals)


def cpu_seconds(server):
    times = psutil.Process(server.pid).cpu_times()
    return times.user + times.system


def written_bytes(server):
    return psutil.Process(server.pid).io_counters().write_bytes


def peak_mib(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def report(label, values, digits=0):
    def spell(value):
        return f"{value:,.{digits}f}"

    print(f"  {label:<58}{spell(statistics.median(values)):>10}"
          f"   ({spell(min(values))} to {spell(max(values))})", flush=True)
