"""5,000 pictures, written and read at random, beside one GridFS file for each."""
import json
import subprocess

from measure import database, report, scratch
from stack.mosquitto import BUILD
from stack.process import ROOT

COUNT = 5000
PICTURES = ROOT.parent / "shared/data/camera"
TYPES = {"types": [{"name": "camera", "kind": "media", "topic": "{device}"}]}


def measure(way, cache_gb):
    """The seconds of writing and of reading, on a server of its own."""
    with database(cache_gb) as replica_set, scratch() as folder:
        (folder / "types.json").write_text(json.dumps(TYPES))
        done = subprocess.run([BUILD / "tests/media", replica_set.uri, "bench",
                               way.format(folder), str(COUNT), *sorted(PICTURES.glob("*.JPG"))],
                              capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    write, read = map(float, done.stdout.split())
    return {"writing": write, "reading": read, "together": write + read}


def run(rounds):
    ways = ("engine={}", "gridfs", "unsynced")
    results = [[measure(way, 4) for way in ways] for _ in range(rounds)]
    for step in ("writing", "reading", "together"):
        print(f"{COUNT:,} pictures, {step}")
        report("ringstore, s", [row[0][step] for row in results], 1)
        for index, rival in ((1, "GridFS"), (2, "GridFS without waiting for the disk")):
            report(f"{rival}, times as long",
                   [row[index][step] / row[0][step] for row in results], 2)
