"""Upgrades, and meeting what a later release has written."""
import itertools
import json
import subprocess

import pytest

from history import Asker
from pictures import CAMERA, in_parts, jpeg, stored_files
from site_under_test import NOWHERE, doctor, numbered
from stack import bridge, mosquitto
from stack.process import ROOT, wait_for

RELEASES = {"0.1.0": "4b41770", "0.2.0": "5ab5b63"}
SCHEMA = 5
TYPES = [CAMERA, {"name": "plain", "topic": "devices/{device}/data", "page_encoding": "packed",
                  "datafifo": {"m": 7, "n": 20}},
         {"name": "aging", "topic": "aging/{device}", "datafifo": {"n": 0}, "retention": "30d"}]


def schema_of(site):
    return (site.db.state.find_one({"_id": "schema"}) or {}).get("version")


def capped(site):
    return site.db.list_collection_names(filter={"options.capped": True})


def as_schema_1(site):
    site.run("init")
    site.db.state.delete_one({"_id": "schema"})
    site.db.tombstones.drop()


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    """Its build folder, which is kept for the next run."""
    commit = RELEASES[request.param]
    folder = ROOT / ".tools" / f"release-{commit}"
    if not (folder / "build/build.ninja").exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
        if archive.returncode:
            pytest.skip("this copy lacks the history of that release")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        subprocess.run(["meson", "setup", "build", "-Dconsole=disabled", "-Dbuildtype=plain"],
                       cwd=folder, check=True)
    subprocess.run(["ninja", "-C", folder / "build", "plugin/mosquitto_ringstore.so",
                    "cli/ringstore"], check=True)
    return folder / "build"


@pytest.mark.unsanitized
@pytest.mark.both_forms
def test_an_upgrade_with_a_backlog(site, release, monkeypatch):
    parts = in_parts("cam/c", jpeg(2, 3000), 1000)
    with monkeypatch.context() as patch:
        patch.setattr(mosquitto, "PLUGIN", release / "plugin/mosquitto_ringstore.so")
        patch.setattr(bridge, "PROGRAM", release / "cli/ringstore")
        patch.setattr(bridge.Bridge, "session",
                      lambda self: (self.journal / "session.json").read_bytes())
        broker = site.broker(TYPES)
        broker.store([("aging/a", {"v": 1}), ("devices/d/data", "{1"), ("devices/d/data", "{2")])
        broker.restart(flush_interval="1h").publish(parts[:2] + numbered("d", range(30)))
        broker.wait_for_counter("stored", 28)
        broker.kill()
        broker.restart(mongodb_uri=NOWHERE).publish(
            numbered("d", range(30, 200)) + [("cam/c", jpeg(1)), ("devices/d/data", "{3")])
        broker.kill()
    assert schema_of(site) in (None, 4) and site.db.rejects.options()["capped"]
    broker.restart(mongodb_uri=site.uri, flush_interval="20ms")
    broker.store(parts[2:] + numbered("d", range(200, 210)))
    assert site.values("d") == list(range(70, 210))
    assert stored_files(site, "c") == [jpeg(1), jpeg(2, 3000)]
    assert Asker(broker).all("d", {"stats": ["count"]}, "buckets")[0]["fields"]["v"]["count"] == 210
    assert [reject["payload"] for reject in json.loads(
        site.run("rejects", "--format", "json").stdout)["rejects"]] == ["{3", "{2", "{1"]
    assert site.db.devices.find_one({"_id": "a"})["datafifo"]["retention"] == 30 * 86400000
    assert schema_of(site) == SCHEMA and not capped(site)
    site.run("verify")


@pytest.mark.slow
def test_leaving_the_capped_collections_can_be_cut_off_anywhere(mongod, site_on):
    site = site_on(mongod.uri)
    names = ("rejects", "alert_history", "births")
    documents = [{"_id": f"{number:04}", "time": number} for number in range(1500)]
    for commands in itertools.count():
        site.run("init")
        for name in names:
            site.db[name].drop()
            site.db.create_collection(name, capped=True, size=1 << 20).insert_many(documents)
        site.db.state.update_one({"_id": "schema"}, {"$set": {"version": 4}})
        mongod.admin("configureFailPoint", "failCommand", mode={"skip": commands}, data={
            "failCommands": ["renameCollection", "insert", "drop"], "errorCode": 8})
        cut = subprocess.run([mosquitto.PROGRAM, "init", "--mongodb-uri", site.uri, "--database",
                              site.db.name], capture_output=True)
        mongod.admin("configureFailPoint", "failCommand", mode="off")
        site.run("init")
        assert all(list(site.db[name].find().sort("_id")) == documents for name in names)
        assert not capped(site)
        if cut.returncode == 0:
            break
    assert commands == 12


def test_brokers_race_to_migrate_and_one_is_killed_halfway(mongod, site_on):
    site = site_on(mongod.uri)
    as_schema_1(site)
    mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
        "failCommands": ["update"], "namespace": f"{site.db.name}.state", "errorCode": 91})
    brokers = [site.broker() for _ in range(3)]
    for number, broker in enumerate(brokers):
        broker.publish(numbered(f"d{number}", [number]))
        broker.wait_for_log("cannot migrate to schema 2")
    assert "tombstones" in site.db.list_collection_names() and schema_of(site) is None
    brokers[0].kill()
    mongod.admin("configureFailPoint", "failCommand", mode="off")
    brokers[0].start()
    for broker in brokers:
        broker.wait_for_counter("stored", 1)
    assert schema_of(site) == SCHEMA


@pytest.mark.threads
def test_a_broker_waits_at_a_newer_schema(site):
    broker = site.broker()
    broker.store(numbered("d", [0]))
    site.db.state.update_one({"_id": "schema"}, {"$set": {"version": 99}})
    broker.wait_for_log("has schema 99 from a newer ringstore")
    broker.publish(numbered("d", [1]) + [("devices/d/data", "{")])
    assert broker.stop() == 0
    broker.start().wait_for_database("down")
    for command in (["init"], ["device", "remove", "d", "--yes"]):
        assert "newer ringstore" in site.run(*command, code=3).stderr
    assert "newer ringstore" in doctor(site, site.uri, code=1)
    assert site.values("d") == [0] and site.db.rejects.count_documents({}) == 0
    site.db.state.update_one({"_id": "schema"}, {"$set": {"version": 2}})
    broker.settle()
    wait_for(lambda: site.values("d") == [0, 1], "the backlog")


@pytest.mark.parametrize("pn", [1, 0], ids=["the newest page", "the next page"])
def test_a_broker_waits_at_a_newer_page_even_with_a_full_journal(site, pn):
    broker = site.broker(journal_max="64KiB", on_full="drop", page_points=2, ring_pages=2)
    broker.store(numbered("d", range(4)))
    broker.stop()
    site.db.pages.update_one({"pn": pn}, {"$set": {"format": 2}})
    broker.start().publish(numbered("d", [4]) + numbered("other", range(2000)))
    broker.wait_for_counter("dropped", 1)
    broker.wait_for_log("a newer ringstore has written its pages")
    broker.restart()
    wait_for(lambda: broker.log.count("a newer ringstore has") >= 2, "another try")
    site.db.pages.update_one({"device": "d", "pn": pn}, {"$set": {"format": 1}})
    wait_for(lambda: site.values("d") == [1, 2, 3, 4], "the point")
    assert site.db.rejects.count_documents({}) == 0
