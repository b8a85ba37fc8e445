"""5,000 pictures, written and read at random, beside one GridFS file for each."""
import json
import os
import subprocess
from pathlib import Path

from measure import database, report, scratch
from stack.mosquitto import BUILD
from stack.process import ROOT

COUNT = 5000
PICTURES = Path(os.environ.get("RINGSTORE_DATA", ROOT.parent / "shared/data")) / "camera"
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


def compare(rounds, cache_gb, ways):
    results = [{way: measure(way, cache_gb) for way in ["gridfs", *ways]} for _ in range(rounds)]
    print(f"MongoDB with a cache of {cache_gb} GiB")
    for step in ("writing", "reading", "together"):
        report(f"GridFS, {step}, s", [result["gridfs"][step] for result in results], 1)
        for way in ways:
            report(f"{way.replace('={}', '')}, {step}, times as fast",
                   [result["gridfs"][step] / result[way][step] for result in results], 2)


def run(rounds):
    compare(rounds, 4, ["engine={}"])
