"""Checks that includes run one way: `layers.py ROOT` prints what is wrong, and then fails."""
import graphlib
import re
import sys
from collections import Counter
from pathlib import Path

# A folder may include itself and those before it.
FOLDERS = """
    base
    schema/time schema/values schema/media schema/tracks schema/expressions schema/types
    schema/packed schema/pages schema/rollups schema/sparkplug schema/formats schema/decode
    engine/config engine/journal engine/mongo
    engine/store/registry engine/store/rings engine/store/rollups engine/store/files
    engine/store/rejects engine/store/log engine/head
    engine/memory/blocks engine/memory engine/sparkplug engine/alerts engine/alerts/delivery
    engine/ingest engine/write
    engine/query/statistics engine/query/reading engine/query/tiers engine/query/requests
    engine/query/tracks engine/query engine/query/fleet
    engine/admin/alerts engine/admin engine/admin/staging engine/admin/rewrite engine/upkeep
    engine/serve/json engine/serve/export engine/serve/mqtt
    engine/serve/influxql/plan engine/serve/influxql/read
    engine/serve/influxql
    engine/serve/http engine/serve/http/handlers engine
    plugin bridge
    cli/common cli/history cli/registry cli/rejects cli/media
    cli/import/time cli/import/records cli/import/table cli/import cli/infer cli/simulate
    cli/doctor cli packaging
""".split()
C_FILES_MAX = 16
# Headers that only some folders may include.
RESERVED = {"schema/pages/keys.h": {"schema/pages", "engine/store/rings"},
            "schema/rollups/keys.h": {"schema/rollups", "engine/store/rollups"},
            "mongoc/mongoc.h": {"engine/mongo"}}


def folder_of(path):
    return str(Path(path).parent)


def read_includes(root):
    paths = [path for top in {folder.split("/")[0] for folder in FOLDERS}
             for path in root.glob(f"{top}/**/*.[ch]")]
    return {str(path.relative_to(root)): re.findall(r'^#include ["<](.+)[">]', path.read_text(),
                                                    re.MULTILINE) for path in sorted(paths)}


def check_order(includes):
    rank = {folder: index for index, folder in enumerate(FOLDERS)}
    for path, headers in includes.items():
        folder = folder_of(path)
        if folder not in rank:
            yield f"{path}: its folder has no place in tests/layers.py"
            continue
        for header in headers:
            if rank.get(folder_of(header), 0) > rank[folder]:
                yield f"{path} includes {header}, which lies above it"
            if folder not in RESERVED.get(header, {folder}):
                yield f"{path} includes {header}, which is not for its folder"


def check_circles(includes):
    """A header and its C file count as one."""
    graph = {}
    for path, headers in includes.items():
        graph.setdefault(path[:-2], set()).update(
            header[:-2] for header in headers if header in includes and header[:-2] != path[:-2])
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + " includes ".join(reversed(error.args[1]))


def check_sizes(includes):
    for folder, count in Counter(folder_of(path) for path in includes if path[-1] == "c").items():
        if count > C_FILES_MAX:
            yield f"{folder} has {count} C files; split it, as {C_FILES_MAX} is the most"


def find_problems(root):
    includes = read_includes(root)
    return [*check_order(includes), *check_circles(includes), *check_sizes(includes)]


if __name__ == "__main__":
    sys.exit("\n".join(find_problems(Path(sys.argv[1]))) or None)
