"""A change of history that is cut off loses nothing. CUT_STEP=1 cuts at every write."""
import datetime
import json
import os
import subprocess

import pytest

from rollup_model import MINUTE, START, write_points
from site_under_test import timed
from stack.mosquitto import PROGRAM
from statistics_model import HOUR
STEP = int(os.environ.get("CUT_STEP", 4))
FIRST_HOUR = START // HOUR * HOUR


def attempt(site, command):
    return subprocess.run([PROGRAM, *map(str, command), "--mongodb-uri", site.uri, "--database",
                           site.db.name], cwd=site.folder, capture_output=True, text=True,
                          timeout=300)


def abandon(site):
    """As if the command had been silent for long enough."""
    site.db.devices.update_many({"resizing": {"$exists": True}}, {"$set": {
        "resizing.alive": datetime.datetime.utcnow() - datetime.timedelta(minutes=1)}})


def content(site):
    """What users can see, and anything that should not be there."""
    return {device: ([(row["time"], row["v"]) for row in site.rows(device)], json.loads(site.run(
        "query", device, "--every", "1h", "--stats", "count,sum").stdout)["buckets"])
        for device in site.db.devices.distinct("_id")}, site.db.resizing.count_documents({}), \
        sorted(site.db.pages.distinct("device")), sorted(site.db.rollups.distinct("device"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [
    ["delete", "d", "--from", FIRST_HOUR + 2 * HOUR, "--to", FIRST_HOUR + 9 * HOUR, "--yes"],
    ["import", "points.jsonl", "--device", "d", "--yes"], ["device", "merge", "e", "d", "--yes"],
    ["device", "rename", "d", "f"]], ids=["delete", "import", "merge", "rename"])
def test_it_is_finished_by_running_it_again(mongod, site_on, command):
    site = site_on(mongod.uri)
    broker = site.broker(rollups="1h:5y", page_points=5, ring_pages=4)
    broker.store((f"devices/{name}/data", {"ts": START + at * MINUTE, "v": at})
                 for name, first in (("d", 0), ("e", 7)) for at in range(first, 600, 15))
    broker.stop()
    write_points(site, [(START + at * MINUTE, {"v": at}) for at in range(-95, 600, 30)])
    start = site.everything()
    site.run(*command, cwd=site.folder)
    expected = content(site)
    for writes in range(len(command) % STEP, 200, STEP):
        for name, documents in start.items():
            site.db[name].delete_many({})
            if documents:
                site.db[name].insert_many(documents)
        # From there on nothing is written, as if the command had been killed.
        mongod.admin("configureFailPoint", "failCommand", mode={"skip": writes}, data={
            "failCommands": ["insert", "update", "delete"], "errorCode": 8})
        cut = attempt(site, command)
        mongod.admin("configureFailPoint", "failCommand", mode="off")
        if cut.returncode == 0:
            break
        abandon(site)
        again = attempt(site, command)
        assert again.returncode == 0 or "no device with this id" in again.stderr, again.stderr
        assert content(site) == expected, writes
    assert 10 < writes < 190 and content(site) == expected


def test_a_command_on_its_source_finishes_a_merge_that_was_committed(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker()
    broker.store(timed("a", range(5)) + timed("b", range(5, 10)))
    broker.stop()
    mongod.admin("configureFailPoint", "failCommand", mode={"times": 1}, data={
        "failCommands": ["insert"], "namespace": f"{site.db.name}.pages", "errorCode": 91})
    site.run("device", "merge", "a", "b", "--yes", code=3)
    abandon(site)
    assert "no device" in site.run("device", "resize", "a", "--n", 5, code=1).stderr
    assert site.db.devices.distinct("_id") == ["b"] and site.values("b") == list(range(10))
