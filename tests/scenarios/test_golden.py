"""What each stored format wrote must open in every later version."""
import gzip
import json
import random
import shutil

import bson
import pytest

from history import Asker
from pictures import CAMERA, count_files, jpeg, stored_files
from rollup_model import Device, check_all
from site_under_test import numbered
from stack.process import ROOT, free_port, wait_for
from unpack import rows_of
from web import Client, serving

GOLDEN = ROOT / "tests/golden"


def load(pattern):
    return [bson.decode(path.read_bytes()) for path in sorted(GOLDEN.glob(pattern))]


def test_a_journal_of_format_1_gives_the_pages_of_format_1(site):
    broker = site.configure(page_points=3, ring_pages=3)
    shutil.copytree(GOLDEN / "journal/1", broker.journal)
    broker.start().wait_for_counter("stored", 10)
    pages = site.pages("d1")
    assert [page.pop("sameness", None) for page in pages] \
        == [old and [*old, True]
            for old in json.loads((GOLDEN / "page/sameness-1.json").read_text())]
    assert [{**page, "_id": 0} for page in pages] \
        == [{**page, "_id": 0} for page in load("page/1-*.bson")]


def test_a_ring_of_format_1_is_sound_and_goes_on(site):
    site.run("init")
    site.db.devices.insert_many(load("device/1.bson"))
    site.db.pages.insert_many(load("page/1-*.bson"))
    site.run("verify")
    site.broker().store(numbered("d1", [11, 12, 13]))
    assert site.values("d1") == list(range(5, 14))
    site.run("verify")


@pytest.mark.parametrize("version", [1, 2])
def test_a_packed_page_holds_its_rows(site, version):
    site.run("init")
    site.db.devices.insert_many(load(f"device/{version}-packed.bson"))
    packed, rows = load(f"page/packed-{version}-*.bson")
    assert packed["packed"][0] == version
    assert list(map(bson.encode, rows_of(packed))) == list(map(bson.encode, rows["data"]))
    exports = []
    for page in (rows, packed):
        site.db.pages.replace_one({}, page, upsert=True)
        site.run("verify")
        exports.append(site.run("export", "--format", "jsonl").stdout)
    assert exports[0] == exports[1] and exports[0].count("\n") == 200


def restore(site, schema):
    site.run("init")
    for path in (GOLDEN / f"site/{schema}").iterdir():
        site.db[path.stem].insert_many(bson.decode_all(gzip.decompress(path.read_bytes())))


def test_files_and_the_registry_of_format_1_are_read_and_go_on(site):
    restore(site, 1)
    assert "Read 3 files" in site.run("verify").stdout
    broker, admin = serving(site, [CAMERA])
    viewer = Client(admin.port)
    viewer.log_in("alice")
    assert viewer.ids("devices") == ["c"]
    viewer = Client(admin.port, "P6LKwvTUBiHUv23V4man1UY_axY6yUe6")
    assert [viewer.request("GET", f"devices/c/media/{point['fields']['image.id']}").body
            for point in viewer.get("devices/c/points", after=-1)["points"]] \
        == [jpeg(1), jpeg(2), bytes(1100000)]
    broker.store([("cam/c", jpeg(3))] * 3)
    assert stored_files(site, "c") == [jpeg(3)] * 3 and count_files(site) == 3


def test_a_journal_of_format_2_is_read_with_its_types_and_a_tombstone(site):
    """It has two ids, and the stored points of a device that was removed afterwards."""
    site.run("init")
    site.db.tombstones.insert_many(load("tombstone/2.bson"))
    broker = site.configure([{"name": "other", "topic": "other/{device}"}])
    shutil.copytree(GOLDEN / "journal/2", broker.journal)
    broker.start().store([("other/last", 0)])
    assert site.values("d1") == list(range(1, 11))
    assert site.db.devices.distinct("_id") == ["d1", "last"]


def test_a_journal_of_format_3_has_compacted_files_and_a_whole_oversized_message(site):
    broker = site.configure(max_payload="1KiB")
    shutil.copytree(GOLDEN / "journal/3", broker.journal)
    broker.start().store(numbered("last", [0]))
    assert site.values("stuck") == list(range(1, 14))
    assert json.loads(site.db.rejects.find_one({"device": "big"})["payload"])["s"] == "y" * 3000
    assert broker.counters["damaged_bytes"] == 0


def test_a_database_of_schema_5_has_skipped_points_and_an_audit(site):
    restore(site, 5)
    site.run("verify")
    reply = json.loads(site.run("query", "d", "--every", "all", "--stats", "count,sum").stdout)
    assert reply["buckets"][0]["fields"]["v"] == {"count": 100, "sum": sum(range(100))}
    entry = json.loads(site.run("audit", "--format", "jsonl").stdout)
    assert (entry["action"], entry["id"], entry["points"]) == ("remove", "gone", 1)
    assert "devices/d/data" in site.run("rejects").stdout


def test_rollups_of_format_1_give_their_points_and_go_on(site):
    device = Device("a", random.Random(1))
    for _ in range(120):
        device.invent()
    site.run("init")
    site.db.devices.insert_many(load("device/3-rollups.bson"))
    site.db.pages.insert_many(load("page/rolled-up-*.bson"))
    site.db.rollups.insert_many(load("rollups/1-*.bson"))
    site.run("verify")
    broker = site.broker([device.type])
    broker.store(device.invent() for _ in range(60))
    for every in ("1h", "1d"):
        check_all(Asker(broker), "a", device.points, every)


def test_the_rollups_of_schema_4_are_folded_again_where_the_ring_has_the_points(site):
    """A meter that rises by 1 an hour and reads 0 at night, which then gave over 1,000 a day."""
    restore(site, 4)
    site.db.state.update_one({"_id": "schema"}, {"$set": {"version": 4}})
    broker = site.broker()
    wait_for(lambda: site.db.rollups.find_one({"series": 0, "format": 2})
             and site.db.devices.find_one({"datafifo.refold": None}), "the new fold")
    broker.store(("devices/solar/data", {"ts": 1743800000 + n, "other": n}) for n in range(200))
    buckets = Asker(broker).all("solar", {
        "from": "2025-03-28", "to": "2025-04-03", "every": "1d", "stats": ["increase", "count"],
        "fields": ["v"]}, "buckets")
    assert [bucket["fields"]["v"]["count"] for bucket in buckets] == [18] + [24] * 5
    assert [bucket["fields"]["v"]["increase"] for bucket in buckets] == [17] + [24] * 5
    site.run("verify")


def test_markers_a_merge_and_rollups_of_format_2(site):
    restore(site, "5-counters")
    site.run("verify")
    reply = json.loads(site.run("query", "new", "--from", "2025-03-28", "--to", "2025-03-29",
                                "--stats", "increase,delta,integral,count").stdout)
    assert reply["buckets"][0]["fields"] == {
        "v": {"increase": 16, "delta": 16, "integral": 17989, "count": 16},
        "today": {"increase": 1.5, "delta": 1, "integral": 17, "count": 3}}
    site.broker(preset="homeassistant").store([("hass/number/k/state", "2")])
    assert len(site.rows("k")) == len(site.rows("homeassistant/number/k")) == 1


def test_alerts_of_format_1_go_on(site):
    site.run("init")
    site.db.devices.insert_many([{"_id": "f"}, {"_id": "p"}])
    broker = site.configure()
    shutil.copytree(GOLDEN / "alerts/1/journal", broker.journal)
    for path in (GOLDEN / "alerts/1").glob("*.bson"):
        site.db[path.stem].insert_many(bson.decode_all(path.read_bytes()))
    fired = json.loads(site.run("alert", "history", "--format", "jsonl").stdout)
    assert (fired["alert"], fired["device"], fired["value"]) == ("warm", "f", 9)
    broker.start().publish([("devices/f/data", {"temp": 10}), ("devices/f/data", {"temp": 1})])
    wait_for(lambda: site.db.alert_history.count_documents({}) >= 3, "the pending one, and the end")
    assert sorted((change["alert"], change["state"], change["_id"][:16] == fired["id"][:16])
                  for change in site.db.alert_history.find()) \
        == [("slow", "firing", False), ("warm", "firing", True), ("warm", "resolved", True)]


def test_a_log_of_format_1_is_read_and_taken_over(site):
    site.run("init")
    site.db.journals.insert_many(load("log/1-journal.bson"))
    site.db.log.insert_many(load("log/1.bson"))
    site.db.journals.update_many({"open": True}, [
        {"$set": {key: {"$subtract": ["$$NOW", 3600000]} for key in ("alive", "seen")}}])
    site.broker().wait_for_counter("taken_over", 4)
    assert (site.values("a"), site.values("b")) == ([0, 1, 2], [7])


def test_the_boards_tags_tokens_and_feeds_of_schema_5(site):
    restore(site, "5-registry")
    site.run("verify")
    broker = site.broker([{"name": "farm", "topic": "farm/{device}"}], http_listen=free_port())
    broker.wait_for_database("up")
    viewer = Client(broker.options["http_listen"])
    viewer.log_in("alice")
    assert viewer.get("boards/ponds")["panels"] == [
        {"kind": "chart", "field": "v", "group_by": "use"}]
    assert viewer.get("devices/new")["tags"] == {"a.b": "2", "use": "fish"}
    writer = Client(viewer.port, "2kTxL4wbwvLjh9yeKRXatRRgILURqfab")
    writer.get("devices", status=403)
    writer.request("POST", "devices/new/points", {"v": 101})
    wait_for(lambda: viewer.get("firing")["firing"], "the rule")
    wait_for(lambda: '"v":101' in site.run("feed", "billing", "--once").stdout, "the feed")
    wait_for(lambda: site.values("new") == [0, 1, 2, 3, 4, 101], "the page")
