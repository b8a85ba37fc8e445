"""Runs the benchmarks. Each figure is a median, with the least and the greatest of its rounds."""
import argparse
import importlib

BENCHMARKS = ["live", "quiet", "ingest", "backlog", "nodered", "latency", "space", "scaling",
              "connections", "fleet", "million", "reading", "peers", "questions", "rollups",
              "dashboard", "alerts", "importing", "bridge", "media", "bundles", "console",
              "trucks", "tags", "tracks", "board", "survey"]

parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--rounds", type=int, default=5)
arguments = parser.parse_args()
for name in arguments.names or BENCHMARKS:
    if name not in BENCHMARKS:
        parser.error(f"there is no benchmark {name}")
    importlib.import_module(name).run(arguments.rounds)
