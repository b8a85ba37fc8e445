"""Changing history: deleting, merging imports, renaming, merging and resizing."""
import json
import os
import pty
import random
import subprocess

import pytest

from history import Asker
from pictures import CAMERA, count_files, jpeg, stored_files, video
from rollup_model import STATS, DAY, START, Device, check_all, write_points
from site_under_test import numbered, timed
from stack.mosquitto import PROGRAM
from stack.process import wait_for
from statistics_model import HOUR, spell
from web import serving
BASE = 1700000000


def write_csv(site, numbers, offset=0):
    path = site.folder / "old.csv"
    path.write_text("time,v\n" + "".join(f"{BASE + at},{at + offset}\n" for at in numbers))
    return path


def at_terminal(site, answer, *arguments):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    done = subprocess.run([PROGRAM, *map(str, arguments), "--mongodb-uri", site.uri, "--database",
                           site.db.name], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE,
                          text=True, timeout=300)
    os.close(ours)
    os.close(theirs)
    return done


def test_an_import_of_old_rows_keeps_the_newest_points(site):
    broker = site.broker(page_points=100, ring_pages=10, rollups="none")
    broker.store(timed("d", range(5000, 5300)))
    path = write_csv(site, random.Random(1).sample(range(1200), 1200))
    done = site.run("import", path, "--device", "d", "--rollups", "none", "--yes")
    assert "Imported 700 points" in done.stdout and "More than the ring holds: 500" in done.stdout
    assert "will overflow" in done.stderr
    kept = [*range(500, 1200), *range(5000, 5300)]
    assert site.values("d") == kept and Asker(broker).values("d", last=1) == [5299]
    version = site.db.devices.find_one()["resized"]
    assert "Imported 0 points" in site.run("import", path, "--device", "d", "--rollups",
                                           "none").stdout
    assert site.db.devices.find_one()["resized"] == version
    broker.store(timed("d", [5300]))
    assert site.values("d") == [*kept[1:], 5300]


def test_an_unsorted_file_of_newer_rows_is_appended_in_order(site):
    site.run("import", write_csv(site, range(5)), "--device", "d", "--page-points", 4,
             "--ring-pages", 5)
    done = site.run("import", write_csv(site, random.Random(2).sample(range(40), 40)),
                    "--device", "d", "--yes")
    assert "Already stored: 5" in done.stdout and "as far as those reach: 15" in done.stdout
    assert site.values("d") == list(range(20, 40)) and "resized" not in site.db.devices.find_one()


def test_replace_takes_the_place_of_points_of_the_same_time(site):
    broker = site.broker(flush_interval="1h")
    broker.publish(timed("d", range(10)))
    broker.wait_for_database("up")
    path = write_csv(site, [3, 4, 20], 100)
    for replaced in (2, 3):
        assert f"replaced: {replaced}" in site.run("import", path, "--device", "d",
                                                   "--replace").stdout
        assert Asker(broker).values("d", after=-1) == [0, 1, 2, 103, 104, 5, 6, 7, 8, 9, 120]


def test_what_an_import_cannot_fit_goes_to_the_rollups_once(site):
    device = Device("a", random.Random(4))
    device.m, device.n = 10, 10
    messages = [device.invent() for _ in range(900)]
    broker = site.broker([device.type], rollups="1h:5y,1d:50y")
    broker.store(messages[600:])
    broker.stop()

    def run(points, *more):
        return site.run("import", write_points(site, points), "--device", "a", *more).stdout

    assert "only in the rollups, as far as those reach: 400" in run(device.points[200:600])
    assert "Imported 0 points" in run(device.points[200:600])
    assert "Imported 200 points" in run(device.points)
    assert len(site.rows("a")) == 100
    for every in ("1h", "1d"):
        check_all(Asker(broker.restart()), "a", device.points, every)
    broker.stop()

    day = [index for index, (ms, _) in enumerate(device.points) if ms // DAY == START // DAY + 2]
    for index in day:
        device.points[index][1]["v"] += 0.5
    run([device.points[index] for index in day], "--replace")
    check_all(Asker(broker.start()), "a", device.points, "1d")
    site.run("verify")


@pytest.mark.threads
@pytest.mark.slow
def test_a_deletion_reaches_memory_caches_rollups_and_the_journal(site):
    device = Device("a", random.Random(5))
    device.m, device.n = 10, 20
    broker = site.broker([device.type], rollups="1h:5y,1d:50y", flush_interval="1h")
    broker.publish(device.invent() for _ in range(905))
    asker = Asker(broker)
    check_all(asker, "a", device.points)

    def delete(low, high, fields=()):
        done = site.run("delete", "a", "--from", low, "--to", high, "--yes",
                        *(["--fields", ",".join(fields)] if fields else []))
        kept = [(ms, {name: value for name, value in values.items()
                      if not (low <= ms < high and (name in fields or not fields))})
                for ms, values in device.points]
        device.points = [point for point in kept if point[1]]
        for every in ("1h", "1d"):
            check_all(asker, "a", device.points, every)
        return done.stdout

    hour = START // HOUR * HOUR
    assert "Deleted 11 rollup buckets" in delete(hour + 30 * HOUR, hour + 70 * HOUR)
    delete(hour + 100 * HOUR, device.points[-50][0] + 1, ["kwh", "pair"])
    assert "Deleted 8 points" in delete(device.points[-8][0], device.clock + DAY)
    broker.kill()
    broker.start().publish(device.invent() for _ in range(300))
    check_all(Asker(broker), "a", device.points)
    site.run("verify")


def test_a_deletion_asks_first_and_can_take_single_fields(site):
    broker = site.broker(rollups="1h:5y", page_points=5, ring_pages=2)
    broker.store(("devices/d/data", {"ts": 1700002800 + 600 * at, "a": {"b": 1, "c": [2]}, "v": at})
                 for at in range(30))
    broker.stop()
    span = ["--from", "2023-11-15T00:00Z", "--to", "2023-11-15T01:00Z"]
    asked = at_terminal(site, b"n\n", "delete", "d", *span)
    assert asked.returncode == 1 and "deletes 1 rollup bucket" in asked.stdout
    for arguments, cause in ([span[:2], "both"], [["--from", "now", "--to", "-1h"], "from"],
                             [["--from", "2020-01-01", "--to", "now", "--fields", "a.c.0"],
                              "only be deleted whole"]):
        assert cause in site.run("delete", "d", *arguments, "--yes", code=2).stderr
    assert "no device" in site.run("delete", "nobody", *span, "--yes", code=1).stderr
    assert at_terminal(site, b"y\n", "delete", "d", *span).returncode == 0
    site.run("delete", "d", "--from", "2020-01-01", "--to", "now", "--fields", "a.b", "--yes")
    assert [row["a"] for row in site.rows("d")] == [{"c": [2]}] * 10
    assert [set(bucket["fields"]) for bucket in json.loads(site.run(
        "query", "d", "--every", "1h").stdout)["buckets"]] == [{"a.c.0", "v"}] * 4


def test_deleting_everything_takes_files_rejects_and_the_position_along(site):
    broker = site.broker([CAMERA, {"name": "plain", "topic": "devices/{device}/data"}])
    broker.store([("cam/d", jpeg(1)), ("devices/d/data", {"lat": 48.5, "lon": 11.5}),
                  ("devices/d/data", b'{"lat": 48.6,'), ("devices/e/data", b"{")])
    asker = Asker(broker)
    picture = asker.all("d", {"after": -1})[0]["fields"]["image.id"]
    assert "data" in asker.ask("d", media=picture)
    site.run("delete", "d", "--from", "-1d", "--to", "+1d", "--yes")
    assert asker.ask("d", media=picture)["error"]["code"] == "unknown_file"
    assert not site.pages("d") and count_files(site) == 0
    assert site.db.rejects.distinct("device") == ["e"]
    broker.kill()
    broker.start().store(numbered("d", [1]))
    assert site.values("d") == [1] and "position" not in site.db.devices.find_one({"_id": "d"})


def test_removing_a_device_leaves_nothing_of_it(site):
    broker = site.broker([CAMERA, {"name": "plain", "topic": "devices/{device}/data"}],
                         rollups="1h:1y", page_points=4, ring_pages=2, flush_interval="1h")
    broker.publish([("cam/secret", jpeg(1)), *timed("secret", range(30)),
                    ("devices/secret/data", b'{"lat": 48.6,'), *numbered("other", [1])])
    broker.wait_for_counter("stored", 28)
    site.run("device", "remove", "secret", "--yes")
    assert site.db.audit.find_one_and_delete({"id": "secret"})["action"] == "remove"
    assert "secret" not in str(site.everything()) and site.values("other") == [1]
    broker.kill()
    broker.restart(flush_interval="0").store(numbered("other", [2]))
    assert "secret" not in str(site.everything())
    broker.stop()
    assert not any(b"secret" in path.read_bytes() for path in broker.journal.glob("*.journal"))


@pytest.mark.slow
def test_rename_and_merge_move_points_rollups_files_and_rejects(site):
    device = Device("a", random.Random(6))
    device.m, device.n = 10, 15
    payloads = [device.invent()[1] for _ in range(700)]
    broker = site.broker([device.type, CAMERA], rollups="1h:5y,1d:50y", flush_interval="1h")
    files = [jpeg(1), video(0, 1100000), jpeg(2)]
    broker.publish([*(("a/old", payload) for payload in payloads[:400]), ("a/old", b"{"),
                    *(("a/new", payload) for payload in payloads[400:]),
                    *(("cam/c", data) for data in files)])
    broker.wait_for_counter("stored", 700)
    site.run("device", "change", "old", "--place", "roof")
    assert "merge" in site.run("device", "rename", "old", "new", code=1).stderr
    site.run("device", "rename", "old", "older")
    assert site.db.devices.find_one({"_id": "older"})["place"] == "roof"
    assert "hold 300 points" in site.run("device", "merge", "older", "new", code=1).stdout
    site.run("device", "merge", "older", "new", "--yes")
    site.run("device", "rename", "c", "camera")
    assert stored_files(site, "camera") == files and count_files(site) == 3
    assert site.values("new") == [*range(250, 400), *range(550, 700)]
    assert site.db.rejects.distinct("device") == ["new"]
    for name in ("devices", "pages", "rollups"):
        assert set(site.db[name].distinct("_id" if name == "devices" else "device")) \
            == {"new", "camera"}
    broker.kill()
    broker.start().publish(("a/new", device.invent()[1]) for _ in range(200))
    for every in ("1h", "1d"):
        check_all(Asker(broker), "new", device.points, every,
                  [name for name in STATS if name not in ("increase", "delta")])
    assert site.db.devices.count_documents({}) == 2
    site.run("verify")


def hourly(topic, hours):
    return [(topic, {"ts": BASE + 3600 * at + 60 * minute, "v": 1})
            for at in hours for minute in (1, 41)]


def total(site, device):
    return json.loads(site.run("query", device, "--every", "all").stdout)["buckets"][0][
        "fields"]["v"]["count"]


def test_a_grown_file_adds_only_its_new_rows_between_rolled_up_points(site):
    broker = site.broker(rollups="1h:5y", page_points=5, ring_pages=2)
    broker.store(hourly("devices/d/data", range(50)))
    broker.stop()
    for hours in (10, 10, 12):
        site.run("import", write_csv(site, range(1200, 3600 * hours, 3600)), "--device", "d")
        assert total(site, "d") == 100 + hours


def test_commands_say_what_the_rollups_cannot_keep(site):
    broker = site.broker([{"name": name, "topic": name + "/{device}",
                           "rollups": tiers, "datafifo": {"m": 10, "n": n}}
                          for name, tiers, n in [("fine", "1h:5y,1d:9y", 1), ("coarse", "1d:9y", 1),
                                                 ("short", "1h:1d", 20)]])
    for name in ("fine", "coarse", "short"):
        broker.store(hourly(f"{name}/{name}", range(50)))
    broker.stop()
    assert "51 are too old for its rollups" in site.run(
        "device", "resize", "short", "--n", 1, "--dry-run").stdout
    assert "keep nothing from before" in site.run(
        "import", write_csv(site, range(500)), "--device", "short", "--rollups", "1h:1d",
        "--yes").stderr
    assert "1h keep only what both devices have, so they lose the time from 2023-11-14" in site.run(
        "device", "merge", "coarse", "fine", "--yes").stdout
    assert total(site, "fine") == 200


def test_a_resize_says_what_it_drops_and_asks_at_a_terminal(site):
    broker = site.broker([{"name": "meter", "topic": "devices/{device}/data"},
                          {"name": "other", "topic": "o/{device}"}], page_points=10, rollups="none")
    broker.store([*((f"devices/{name}/data", {"ts": BASE + step * at, "v": at})
                    for name, step in (("d", 60), ("e", 3600)) for at in range(100)),
                  *timed("single", [1]), ("o/x", {"v": 1})])
    broker.stop()
    assert "oldest 70 would be dropped" in site.run("device", "resize", "d", "--n", 3,
                                                    "--dry-run").stdout
    refused = at_terminal(site, b"n\n", "device", "resize", "d", "--n", 3)
    assert refused.returncode == 1 and "70 would" in refused.stdout and len(site.rows("d")) == 100
    assert "oldest 70 were dropped" in at_terminal(site, b"y\n", "device", "resize", "d", "--n",
                                                   3).stdout

    def usage():
        return {entry.pop("device"): entry for entry in json.loads(site.run(
            "device", "list", "--usage", "--format", "json").stdout)["devices"]}

    before = usage()
    assert (before["e"]["oldest"], before["e"]["lasts_days"]) == (spell(BASE * 1000), 416.667)
    assert before["single"]["lasts_days"] == "" and before["e"]["bytes"] > 4000
    done = site.run("device", "resize", "--type", "meter", "--keep", "30d", "--m", 50,
                    "--page-encoding", "packed")
    assert "single: it has too few points" in done.stderr
    after = usage()
    assert [(after[name]["n"], after[name]["lasts_days"]) for name in "de"] \
        == [(864, 30), (15, 31.25)]
    assert after["e"]["bytes"] < before["e"]["bytes"] / 3 and after["x"] == before["x"]
    assert site.values("e") == list(range(100)) and "packed" in site.pages("e")[0]
    for arguments in (["d"], ["--n", 1], ["d", "--all", "--n", 1], ["d", "--keep", "soon"],
                      ["d", "--keep", "1d", "--n", 1], ["d", "--rollups", "7m:1y"]):
        site.run("device", "resize", *arguments, code=2)


def test_admins_change_history_over_http(site):
    broker, admin = serving(site, rollups="1h:1y", page_points=10)
    broker.store(timed("d", range(20)) + timed("e", range(20, 30)))
    span = {"from": BASE, "to": BASE + 5}
    admin.request("POST", "devices/d/delete", span, status=400)
    assert admin.request("POST", "devices/d/delete", span,
                         dry_run=1).json["rewrite"]["deleted"] == 5
    assert len(site.rows("d")) == 20
    assert admin.request("POST", "devices/d/delete", span, confirm="true").json["ring"]["end"] == 15
    admin.request("POST", "devices/e/merge", {"into": "d"}, status=400)
    admin.request("POST", "devices/e/rename", {"to": "d"}, status=409)
    admin.request("POST", "devices/e/merge", {"into": "d"}, confirm="true")
    assert admin.request("POST", "devices/d/rename", {"to": "f"}).json["id"] == "f"
    admin.request("POST", "devices/f/resize", {"keep": "20s"}, status=400)
    resized = admin.request("POST", "devices/f/resize", {"keep": "20s"}, confirm="true")
    assert resized.json["rewrite"] == {
        "m": 10, "n": 2, "kept": 20, "dropped": 5, "deleted": 0, "warnings": [],
        "loss": {"points": 5, "buckets": 0, "files": 0, "rejects": 0, "rules": 0},
        "needs_confirmation": True}
    usage = admin.get("devices/f/usage")
    assert (usage["oldest"], usage["rollups_from"]) == (spell((BASE + 10) * 1000),
                                                        spell((BASE + 5) * 1000))
    assert admin.get("devices/f/points", every="1s")["resolution"] == "1h"
    admin.get("devices/d/usage", status=404)


def test_a_device_that_was_added_by_hand_is_renamed_and_merged_into(site):
    broker, admin = serving(site, None)
    broker.store(("devices/old/data", {"v": at}) for at in range(30))
    for device in ("typo", "spare"):
        admin.request("POST", "devices", {"id": device, "place": "roof",
                                          "datafifo": {"m": 4, "n": 2}})
    admin.request("POST", "alerts", {"id": "r", "device": "typo", "field": "v", "above": 99})
    admin.request("POST", "boards", {"id": "b", "devices": ["typo", "other"]})
    assert "with its 30 points" in site.run("device", "rename", "old", "x", "--dry-run").stdout
    plan = admin.request("POST", "devices/typo/rename?dry_run=true", {"to": "new"}).json
    assert (plan["id"], plan["rewrite"]["kept"]) == ("typo", 0)
    admin.request("POST", "devices/typo/rename?dry_run=true", {"to": "old"}, status=409)
    assert admin.request("POST", "devices/typo/rename", {"to": "new"}).json["place"] == "roof"
    assert admin.get("alerts/r")["device"] == "new"
    assert admin.get("boards/b")["devices"] == ["new", "other"]
    site.run("device", "merge", "old", "new", code=1)
    assert "collection" not in site.db.devices.find_one({"_id": "new"})
    site.run("device", "merge", "old", "new", "--yes")
    site.run("device", "merge", "spare", "new", "--yes")
    broker.store([("devices/new/data", {"v": 30})])
    assert site.values("new") == list(range(31)) and admin.ids("devices") == ["new"]
    assert admin.get("devices/new")["place"] == "roof"
    site.run("verify")


def test_a_device_that_was_merged_into_gets_an_owner_and_its_own_type(site):
    broker, admin = serving(site, [{"name": "farm", "topic": "farm/{gateway}/{device}"}, {
        "name": "meter", "topic": "meter/{device}",
        "datatype": {"kwh": {"type": "number", "kind": "counter", "wrap": 1000}}}])
    broker.store(("farm/north/old", {"v": at}) for at in range(30))
    admin.request("POST", "devices", {"id": "new", "datafifo": {"m": 4, "n": 2}})
    admin.request("POST", "devices", {"id": "spare", "tags": {"floor": "2"}})
    admin.request("POST", "boards", {"id": "b", "devices": ["new", "old"]})
    plan = admin.request("POST", "devices/old/merge?dry_run=true", {"into": "new"}).json["rewrite"]
    assert (plan["m"], plan["n"]) == (4, 8)
    for source in ("old", "spare"):
        site.run("device", "merge", source, "new", "--yes")
    device = admin.get("devices/new")
    assert (device["gateway"], device["type"], device["ring"]["n"]) == ("north", "farm", 8)
    assert admin.ids("devices", tags="floor = 2") == admin.get("boards/b")["devices"] == ["new"]
    broker.store(("meter/new", {"kwh": kwh}) for kwh in (990, 998, 5, 6))
    assert admin.get("devices/new")["type"] == "meter"
    wait_for(lambda: admin.get("devices/new/points", stats="increase", fields="kwh")[
        "buckets"][0]["fields"]["kwh"]["increase"] == 16, "the counter's rule")
