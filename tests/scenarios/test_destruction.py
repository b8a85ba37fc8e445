"""Nothing is destroyed unasked: plans, confirmations, the audit trail, and slips of a setting."""
import json
import time

import pytest

from history import Asker
from pictures import CAMERA, jpeg
from rollup_model import DAY, MINUTE, write_points
from site_under_test import numbered
from stack.process import wait_for
from statistics_model import HOUR
from web import add_viewer, serving
START = 20175 * DAY
NOTHING = {"points": 0, "buckets": 0, "files": 0, "rejects": 0, "rules": 0}


def minutes(device, numbers, start=START):
    return [(f"devices/{device}/data", {"ts": start + at * MINUTE, "v": at}) for at in numbers]


def total(site, device, *flags, code=0):
    reply = json.loads(site.run("query", device, "--stats", "count", *flags, code=code).stdout)
    return reply["buckets"][0]["fields"]["v"]["count"]


def audit(site, *arguments):
    return json.loads(site.run("audit", *arguments, "--format", "json").stdout)["audit"]


def test_a_total_outlives_the_ring_by_default(site):
    broker = site.broker(page_points=20, ring_pages=5)
    broker.store(minutes("d", range(480)))
    reply = Asker(broker).ask("d", stats=["increase"], **{"from": START})
    assert reply["buckets"][0]["fields"]["v"]["increase"] == 479 and "partial" not in reply


@pytest.mark.parametrize("rollups", ["none", "1h:2h"])
def test_a_total_that_reaches_past_what_is_kept_says_so(site, rollups):
    broker = site.broker(page_points=20, ring_pages=5, rollups=rollups)
    broker.store(minutes("d", range(480)))
    asker = Asker(broker)
    for change in ([], ["--n", 50]):
        if change:
            site.run("device", "resize", "d", *change)
        for device, more in (("d", {}), (None, {"combine": True})):
            reply = asker.ask(device, stats=["count"], **{"from": START}, **more)
            assert reply["partial"] and "has everything from" in str(reply["warnings"])
            assert "partial" not in asker.ask(device, stats=["count"], **more,
                                              **{"from": START + 7 * HOUR})
    assert total(site, "d", code=1) < 480


def test_rollups_that_begin_after_the_ring_has_turned_do_not_hide_that(site):
    broker = site.broker(page_points=20, ring_pages=5, rollups="none")
    broker.store(minutes("d", range(480)))
    broker.restart(rollups="1h:5y").store(minutes("d", range(480, 700)))
    assert total(site, "d", code=1) == 320
    assert total(site, "d", "--from", START + 7 * HOUR) == 280


@pytest.mark.parametrize("rollups", ["none", "1h:5y"])
@pytest.mark.parametrize("before", ["90d", None])
def test_a_mistyped_retention_deletes_nothing(site, before, rollups):
    def types(retention):
        return [{"name": "t", "topic": "devices/{device}/data", "rollups": rollups,
                 "datafifo": {"m": 20, "n": 0}, **({"retention": retention} if retention else {})}]

    start = (int(time.time() * 1000) - DAY) // MINUTE * MINUTE
    broker = site.broker(types(before))
    broker.store(minutes("d", range(700), start))
    broker.reload_types(types("90m"))
    broker.wait_for_log("for longer than its type's retention")
    broker.store(minutes("d", range(700, 1440), start))
    assert len(site.values("d")) == 1440
    assert all((page["expires"] - page["time_max"]).days == 90
               for page in site.pages("d") if "expires" in page)
    assert site.db.devices.find_one()["datafifo"].get("retention") == (before and 90 * DAY)

    refusal = site.run("device", "resize", "d", "--retention", "90m", code=1)
    assert "This deletes 135" in refusal.stdout and len(site.values("d")) == 1440
    site.run("device", "resize", "d", "--retention", "90m", "--yes")
    assert 80 < len(site.values("d")) <= 90
    assert total(site, "d", code=int(rollups == "none")) \
        == (len(site.values("d")) if rollups == "none" else 1440)


def test_a_longer_retention_needs_no_command(site):
    types = [{"name": "t", "topic": "devices/{device}/data", "rollups": "none", "retention": "1d",
              "datafifo": {"m": 5, "n": 0}}]
    broker = site.broker(types)
    broker.store(numbered("d", range(10)))
    broker.reload_types([{**types[0], "retention": "30d"}])
    wait_for(lambda: site.db.devices.find_one()["datafifo"]["expiry"] == 30 * DAY, "the review")
    assert [(page["expires"] - page["time_max"]).days for page in site.pages("d")] == [30, 30]


def test_a_merge_grows_the_ring(site):
    broker, admin = serving(site, page_points=10, ring_pages=10)
    broker.store(minutes("old", range(90)) + minutes("new", range(90, 190)))
    site.run("alert", "add", "high", "--device", "old", "--field", "v", "--above", 1000)
    merge = ("POST", "devices/old/merge", {"into": "new"})
    plan = admin.request(*merge, dry_run="true").json["rewrite"]
    assert (plan["n"], plan["kept"], plan["loss"]) == (19, 190, NOTHING)
    admin.request(*merge, status=400)
    assert admin.request(*merge, confirm="true").json["rewrite"] == plan
    assert site.values("new") == list(range(190)) and site.db.alerts.find_one()["device"] == "new"


def test_a_deletion_does_not_split_a_bucket_whose_points_are_gone(site):
    site.broker(page_points=20, ring_pages=5).store(minutes("d", range(480)))

    def delete(first, past, *flags, **more):
        return site.run("delete", "d", "--from", START + first * MINUTE, "--to",
                        START + past * MINUTE, *flags, **more)

    def edge(hours):
        return time.strftime("%Y-%m-%dT%H:00", time.gmtime((START + hours * HOUR) // 1000))

    for flag in ("--yes", "--dry-run"):
        refusal = delete(119, 121, flag, code=2).stderr
        assert all(edge(hours) in refusal for hours in (1, 2, 3))
    assert "This deletes 2 rollup buckets." in delete(60, 180, code=1).stdout
    assert total(site, "d") == 480
    assert "Deleted 2 rollup buckets." in delete(60, 180, "--yes").stdout
    assert "Deleted 2 points." in delete(449, 451, "--yes").stdout
    assert total(site, "d") == 358


def test_a_deletion_that_matches_nothing_changes_nothing(site):
    broker = site.broker()
    broker.store(numbered("d", [1]) + [("devices/d/data", "{")])
    hour = ("--from", "-1h", "--to", "+1h")
    assert "Nothing matches" in site.run("delete", "d", *hour, "--fields", "w", "--yes").stdout
    assert site.db.rejects.count_documents({}) == 1 and not audit(site)
    assert "resized" not in site.db.devices.find_one()
    assert "would delete 1 point and 1 reject" in site.run("delete", "d", *hour, "--dry-run").stdout
    site.run("delete", "d", *hour, "--yes")
    assert site.db.rejects.count_documents({}) == 0


def test_a_deletion_asks_again_for_points_that_its_plan_did_not_see(site):
    broker = site.broker(flush_interval="1h")
    broker.publish(minutes("d", range(3)))
    wait_for(lambda: site.db.devices.find_one(), "the device")
    assert "would delete 3 points" in site.run("delete", "d", "--from", START, "--to", "now",
                                               code=1).stderr
    assert site.values("d") == [0, 1, 2] and "resizing" not in site.db.devices.find_one()


@pytest.mark.parametrize("change", [{"rollups": "none"}, {"rollups": "1h:2h"}, {"n": 2}], ids=str)
def test_a_resize_that_drops_anything_needs_a_confirmation(site, change):
    broker, admin = serving(site, page_points=20, ring_pages=5)
    broker.store(minutes("d", range(480)))
    (key, value), = change.items()
    assert "--yes" in site.run("device", "resize", "d", f"--{key}", value, input="y\n",
                               code=1).stderr
    assert b"confirm=true" in admin.request("POST", "devices/d/resize", change, status=400).body
    assert total(site, "d") == 480 and len(site.values("d")) == 100
    plan = admin.request("POST", "devices/d/resize", change, dry_run="true").json["rewrite"]
    assert plan["loss"] == {**NOTHING, **{"none": {"buckets": 8}, "1h:2h": {"buckets": 6},
                                          2: {"points": 60}}[value]}
    assert admin.request("POST", "devices/d/resize", change, confirm="true").json["rewrite"] == plan
    assert total(site, "d", code=int(key == "rollups")) \
        == {"none": 100, "1h:2h": 180, 2: 480}[value]
    assert plan["loss"].items() <= audit(site, "d")[0].items()


def test_a_removal_counts_all_that_goes(site):
    broker, admin = serving(site, [{**CAMERA, "datafifo": {"m": 2, "n": 2}}])
    broker.store([("cam/c", jpeg(seed)) for seed in range(5)] + [("cam/c", jpeg(9)[:-9])])
    broker.wait_for_counter("files_reclaimed", 1)
    site.run("alert", "add", "quiet", "--device", "c", "--silent", "1h")
    site.run("alert", "add", "all", "--silent", "1h")
    loss = admin.request("DELETE", "devices/c", dry_run="true").json["loss"]
    assert loss == {"points": 4, "buckets": loss["buckets"], "files": 4, "rejects": 1, "rules": 1}
    assert loss["buckets"] >= 2
    assert "4 files, 1 reject and 1 alert rule" in site.run("device", "remove", "c", code=1).stdout
    site.run("device", "remove", "c", "--dry-run")
    admin.request("DELETE", "devices/c", status=400)
    admin.request("DELETE", "devices/c", confirm="true", status=204)
    assert loss.items() <= audit(site, "c")[0].items()
    assert site.db.alerts.distinct("_id") == ["all"]


@pytest.mark.parametrize("rollups", ["none", "1h:5y"])
def test_an_import_that_pushes_stored_points_out_needs_a_confirmation(site, rollups):
    site.broker(page_points=5, ring_pages=2, rollups=rollups).store(minutes("d", range(10)))
    path = write_points(site, [(START + at * MINUTE, {"v": at}) for at in range(10, 14)])
    command = ("import", path, "--device", "d", "--rollups", rollups)
    assert "--yes" in site.run(*command, code=1).stderr and site.values("d") == list(range(10))
    site.run(*command, "--yes")
    assert site.values("d") == list(range(4, 14)) and audit(site, "d")[0]["points"] == 4


def test_the_audit_trail_says_who_did_what_and_holds_no_secret(site):
    broker, admin = serving(site)
    broker.store(minutes("d", range(10)))
    admin.request("POST", "gateways", {"id": "north"})
    add_viewer(admin, "eve", "north")
    site.run("alert", "add", "a", "--silent", "1h", "--webhook", "http://127.0.0.1:1/s3cret")
    site.run("device", "rename", "d", "e")
    admin.log_in("root")
    admin.request("POST", "devices/e/delete", {"from": START, "to": START + 3 * MINUTE},
                  confirm="true")
    entries = admin.get("audit")["audit"]
    assert entries == audit(site) and "s3cret" not in str(entries) and "horse" not in str(entries)
    assert [(e["via"], e["action"], e["kind"], e["id"], e["points"]) for e in entries[::-1]] == [
        ("command", "add", "user", "root", 0), ("command", "token", "user", "root", 0),
        ("token", "add", "gateway", "north", 0), ("token", "add", "user", "eve", 0),
        ("token", "change", "gateway", "north", 0), ("command", "add", "alert", "a", 0),
        ("command", "rename", "device", "d", 0), ("command", "rename", "device", "e", 0),
        ("login", "delete", "device", "e", 3)]
    assert entries[0]["who"] == "root" and "@" in entries[-1]["who"]
    assert admin.get("audit", id="e", limit=1)["audit"] == entries[:1]
    admin.log_in("eve")
    admin.request("GET", "audit", status=403)


def test_a_point_that_is_dated_ahead_empties_no_tier(site):
    start = (int(time.time() * 1000) - 10 * HOUR) // HOUR * HOUR
    broker = site.broker(page_points=10, ring_pages=3, rollups="1m:12h")
    broker.store(minutes("d", range(200), start) + minutes("d", [33 * 60], start)
                 + minutes("d", range(200, 400), start))
    assert total(site, "d", "--from", start, "--to", start + 400 * MINUTE) == 400


@pytest.mark.parametrize("is_stored_first", [False, True])
def test_an_imported_row_of_2099_empties_no_tier(site, is_stored_first):
    def store(points):
        site.run("import", write_points(site, points), "--device", "d", "--page-points", 10,
                 "--ring-pages", 3, "--rollups", "1m:12h")

    late = [(4070908800000, {"v": 0})]
    if is_stored_first:
        store(late)
    store([(START + at * MINUTE, {"v": at}) for at in range(400)] + late)
    site.run("device", "resize", "d", "--n", 4)
    assert total(site, "d", "--from", START, "--to", START + DAY) == 400
