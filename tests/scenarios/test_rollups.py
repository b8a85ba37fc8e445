"""Rollups: a memory longer than the ring's."""
import datetime
import json
import random
import time

import bson
import pytest

import statistics_model as model
from history import Asker
from rollup_model import DAY, MINUTE, START, Device, check_all
from site_under_test import EPOCH
from stack.process import wait_for
from statistics_model import HOUR, nearly, spell
from weather import needs_weather, read_weather
MIDNIGHT = START // DAY * DAY
SMALL = {"page_points": 5, "ring_pages": 4}


def readings(minutes, device="d", **fields):
    return [(f"devices/{device}/data", {"ts": MIDNIGHT + at * MINUTE, "v": at % 60, **fields})
            for at in minutes]


def counts(asker, device="d", **request):
    return [bucket["fields"]["v"]["count"] for bucket in asker.all(
        device, {"every": "1d", "stats": ["count"], **request}, "buckets")]


def head_of(site, device="d"):
    return site.db.rollups.find_one({"device": device, "series": 0}) or {}


@needs_weather
@pytest.mark.unsanitized
def test_a_year_of_weather_through_a_ring_of_200_points_gives_every_day(site):
    messages, _ = read_weather()
    broker = site.broker(page_points=20, ring_pages=10, rollups="1h:5y,1d:50y")
    broker.store(messages)
    asker = Asker(broker)
    stats = [*model.USUAL, "first", "last", "time_mean", "integral", "changes", "increase"]
    request = {"from": 1357016400000, "to": 1388552400000, "every": "1d", "stats": stats,
               "zone": "America/New_York", "fields": ["temp", "precip", "wind_gust", "pressure"]}
    devices = {}
    for topic, payload in messages:
        fields = json.loads(payload)
        moment = datetime.datetime.strptime(fields.pop("time"), "%Y-%m-%dT%H:%M:%SZ")
        devices.setdefault(topic.split("/")[1], []).append(
            ((moment - EPOCH) // datetime.timedelta(milliseconds=1), fields))
    for device, points in devices.items():
        assert len(site.rows_and_markers(device)) == 200
        replies = asker.pages(device, request)
        assert not any({"resolution", "warnings"} & set(reply) for reply in replies)
        days = [bucket for reply in replies for bucket in reply["buckets"]]
        assert len(days) == 365 and days == nearly(model.buckets([points], request))
    wind = {**request, "fields": ["wind_dir"], "stats": ["circular_mean"], "every": "1mo"}
    assert asker.all(None, {**wind, "combine": True}, "buckets") \
        == nearly(model.buckets(devices.values(), wind))
    site.run("verify")


def test_a_reply_says_when_only_something_coarser_is_left(site):
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store(readings(range(0, 2880, 10)))
    asker = Asker(broker)
    old = {"from": MIDNIGHT, "to": MIDNIGHT + 2 * HOUR, "stats": ["count", "time_mean"]}
    assert "resolution" not in asker.ask("d", old, every="1h")
    fine = asker.ask("d", old, every="15m")
    assert fine["resolution"] == "1h" and "only rollups of 1h" in fine["warnings"][0]
    assert fine["buckets"] == [{"time": spell(MIDNIGHT + hour * HOUR), "fields": {
        "v": {"count": 6, "time_mean": 25}}} for hour in (0, 1)]
    assert "resolution" not in asker.ask("d", {"from": MIDNIGHT + 46 * HOUR}, every="15m")
    assert asker.ask("d", old, every="1h", to=MIDNIGHT + 90 * MINUTE)["resolution"] == "1h"

    india = {"every": "1d", "zone": "Asia/Kolkata", "limit": 1}
    assert asker.ask("d", india)["resolution"] == "1h" and sum(counts(asker, **india)) == 288
    many = asker.ask(None, india, devices=["d"])
    assert many["resolution"] == many["devices"][0]["resolution"] == "1h"
    printed = site.run("query", "d", "--every", "15m")
    assert json.loads(printed.stdout)["resolution"] == "1h" and "only rollups" in printed.stderr


def test_half_hours_give_the_days_of_a_zone_at_a_half_hour(site):
    broker = site.broker([{"name": "t", "topic": "devices/{device}/data", "rollups": [
        {"every": "30m", "keep": "1y"}, {"every": "1d", "keep": "9y"}]}], **SMALL)
    broker.store(readings(range(0, 4320, 10)))
    asker = Asker(broker)
    assert "resolution" not in asker.ask("d", every="1d", zone="Asia/Kolkata")
    assert counts(asker, zone="Asia/Kolkata") == [111, 144, 144, 33]


def test_percentiles_and_hold_cover_the_ring_and_say_so(site):
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store(readings(range(0, 2880, 10)))
    asker = Asker(broker)
    reply = asker.ask("d", every="1d", stats=["count", "p100", "integral"], hold="1m")
    assert "cover the ring only" in reply["warnings"][0]
    assert [bucket["fields"]["v"] for bucket in reply["buckets"]] == nearly(
        [{"count": 144}, {"count": 144, "p100": 50, "integral": (3 * 150 + 90) / 60}])
    assert "warnings" not in asker.ask("d", {"from": MIDNIGHT + 46 * HOUR}, every="1h",
                                       stats=["p50"])


def test_late_points_are_counted_and_the_doubt_about_their_order_is_named(site):
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store(readings(range(0, 600, 10)) + readings([25, -30]) + readings(range(600, 900, 10)))
    asker = Asker(broker)
    first = {"from": MIDNIGHT - HOUR, "to": MIDNIGHT + HOUR, "every": "1h"}
    exact = asker.ask("d", first, stats=["sum", "last"])
    assert "warnings" not in exact and [bucket["fields"]["v"] for bucket in exact["buckets"]] \
        == [{"sum": 30, "last": 30}, {"sum": 175, "last": 50}]
    assert "exact time_mean" in asker.ask("d", first, stats=["sum", "time_mean"])["warnings"][0]
    assert "warnings" not in asker.ask("d", {"from": MIDNIGHT + HOUR}, every="1h",
                                       stats=["time_mean"])


def test_what_a_roll_cannot_keep_is_named_and_the_ring_still_answers_for_its_time(site):
    broker = site.broker(rollups="1h:5y", page_points=10, ring_pages=200)
    broker.store((topic, {**fields, "t": at + 0.5, "note": "x" * 300 + str(at // 1000)})
                 for at, (topic, fields) in enumerate(readings(range(5000))))
    asker = Asker(broker)
    request = {"every": "1d", "fields": ["t", "note"], "stats": ["durations", "last", "changes"]}
    old = asker.ask("d", request, to=MIDNIGHT + DAY)
    assert "no durations or last" in old["warnings"][0]
    assert old["buckets"][0]["fields"] == {"t": {"last": 1439.5, "changes": 1439},
                                           "note": {"changes": 1}}
    new = asker.ask("d", {**request, "from": MIDNIGHT + 3 * DAY, "to": MIDNIGHT + 5000 * MINUTE})
    assert "warnings" not in new and len(new["buckets"][0]["fields"]["t"]["durations"]) == 680


def test_ever_new_field_names_are_bounded_and_the_answer_says_so(site):
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store((topic, {**fields, **{f"f{at}_{n}": n for n in range(20)}})
                 for at, (topic, fields) in enumerate(readings(range(200))))
    reply = Asker(broker).ask("d", every="1d", fields=["v"])
    assert reply["partial"] and "too many" in reply["warnings"][0]
    assert reply["buckets"][0]["fields"]["v"]["count"] == 200
    assert max(len(page["fields"]) for page in site.db.rollups.find()) == 1000


def test_keep_counts_back_from_the_newest_point_and_bounds_the_disk(site):
    broker = site.broker(rollups="10m:2d,1d:1y", **SMALL)
    broker.store(readings(range(0, 20 * 1440, 30)))
    assert site.db.rollups.count_documents({"every": 10 * MINUTE}) <= 4
    asker = Asker(broker)
    assert counts(asker) == [48] * 20 and asker.ask("d", every="1h")["resolution"] == "1d"
    assert "resolution" not in asker.ask("d", {"from": MIDNIGHT + 18 * DAY}, every="1h")


@pytest.mark.threads
def test_turning_them_on_builds_them_in_the_background(site):
    device = Device("a", random.Random(3))
    device.m, device.n = 10, 50
    broker = site.broker([device.type], rollups="none")
    broker.store(device.invent() for _ in range(730))
    assert site.db.rollups.count_documents({}) == 0
    del device.points[:230]
    broker.reload_types([{**device.type, "rollups": "1h:5y"}])
    broker.wait_for_log("built the rollups of 1 devices")
    assert head_of(site, "a")["through"] == 730
    broker.store(device.invent() for _ in range(700))
    broker.reload_types([{**device.type, "rollups": "15m:1y,1h:5y,1d:50y"}])
    broker.store(device.invent() for _ in range(700))
    wait_for(lambda: len(head_of(site, "a")["tiers"]) == 3, "the new tiers")
    for every in ("1h", "1d"):
        check_all(Asker(broker), "a", device.points, every)
    site.run("verify")


def test_a_new_tier_does_not_claim_points_that_the_ring_lost_while_it_was_filled(site):
    broker = site.broker(rollups="1h:5y", page_points=10, ring_pages=10)
    broker.store(readings(range(0, 1500, 10)))
    broker.stop()
    site.run("device", "resize", "d", "--m", 10)
    site.db.pages.delete_one({"pn": 3})
    broker.restart(rollups="30m:5y,1h:5y").wait_for_log("built the rollups")
    broker.store(readings(range(1500, 3000, 10)))
    assert sum(counts(Asker(broker), every="30m")) == 300


def test_a_fold_that_saw_a_gap_keeps_a_rival_that_saw_none_from_claiming_its_points(site):
    broker = site.broker(rollups="1h:5y", page_points=10, ring_pages=10)
    broker.store(readings(range(0, 1500, 10)))
    broker.stop()
    site.run("device", "resize", "d", "--m", 10)
    # The first fold lacks a page, and saves its pages but not the progress in its head.
    page = site.db.pages.find_one_and_delete({"pn": 3})
    site.db.command("collMod", "rollups", validator={"$or": [
        {"series": {"$ne": 0}}, {"through": 0}, {"tiers.1": {"$exists": False}}]})
    broker.restart(rollups="30m:5y,1h:5y").wait_for_log("are not kept up")
    broker.stop()
    site.db.command("collMod", "rollups", validator={})
    site.db.pages.insert_one(page)
    broker.start().store(readings(range(1500, 3000, 10)))
    assert sum(counts(Asker(broker), every="30m")) == 300


def test_an_answer_is_partial_while_a_new_tier_is_behind_the_ring(site):
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store(readings(range(100)))
    broker.stop()
    site.db.rollups.update_one({"series": 0}, {"$set": {"through": 5, "tiers.0.added_at": 90}})
    assert "still being built" in site.run("query", "d", "--every", "1h", code=1).stderr


def test_tiers_that_are_added_later_leave_the_others_whole_also_after_a_rename(site):
    broker = site.broker(rollups="1d:50y", **SMALL)
    broker.store(readings(range(0, 1440, 60), "old"))
    broker.stop()
    site.run("device", "rename", "old", "d")
    for day, tiers in enumerate(["1h:5y,1d:50y", "30m:1y,1h:5y,1d:50y"]):
        broker.restart(rollups=tiers).wait_for_log("built the rollups")
        wait_for(lambda: len(head_of(site)["tiers"]) == day + 2, "the new tier")
        broker.store(readings(range((7 * day + 1) * 1440, (7 * day + 8) * 1440, 60)))
    asker = Asker(broker)
    assert counts(asker) == [24] * 15
    assert counts(asker, every="1h", **{"from": MIDNIGHT + DAY}) == [1] * 14 * 24
    assert [tier["from"] for tier in head_of(site)["tiers"]][1] == MIDNIGHT + 4 * HOUR
    site.run("verify")


def test_a_tier_goes_only_when_an_admin_says_so_and_is_told_what_goes(site):
    broker = site.broker(rollups="1h:5y,1d:50y", **SMALL)
    broker.store(readings(range(0, 10 * 1440, 60)))
    broker.restart(rollups="1d:3d").wait_for_log("d keeps 1h:5y,1d:50y, and its type says 1d:3d")
    broker.store(readings(range(10 * 1440, 12 * 1440, 60)))
    asker = Asker(broker)
    plan = site.run("device", "resize", "--all", "--rollups", "1d:3d", "--dry-run").stdout
    assert f"d: the rollups of 1h go, with all from {spell(MIDNIGHT)}" in plan
    assert f"1d lose the time from {spell(MIDNIGHT)} to {spell(MIDNIGHT + 8 * DAY)}" in plan
    site.run("device", "resize", "d", "--n", 4,
             env={"RINGSTORE_ALL_COMMANDS": "true", "RINGSTORE_ROLLUPS": "none"})
    assert counts(asker, every="1h") == [1] * 288
    site.run("device", "resize", "--all", "--rollups", "1d:3d", "--yes")
    asker.may_lack_history = True
    assert counts(asker) == [24] * 4 and site.db.rollups.count_documents({"every": HOUR}) == 0
    broker.restart(rollups="none")
    site.run("device", "resize", "d", "--rollups", "none", "--yes")
    broker.store(readings(range(12 * 1440, 13 * 1440, 60)))
    assert site.db.rollups.count_documents({}) == 0
    asker = Asker(broker)
    asker.may_lack_history = True
    assert counts(asker) == [20]


def test_no_page_expires_before_it_is_folded(site):
    broker = site.broker([{"name": "t", "topic": "devices/{device}/data", "rollups": "1h:5y",
                           "retention": "1d", "datafifo": {"m": 5, "n": 0}}])
    today = (int(time.time() * 1000) // DAY * DAY - MIDNIGHT) // MINUTE
    broker.store(readings(range(today - 5 * 1440, today - 3 * 1440, 111)))
    assert not any("expires" in page for page in site.pages("d"))
    wait_for(lambda: not site.pages("d"), "the pages to go, the last partial one too")
    broker.store(readings([today]))
    assert counts(Asker(broker)) == [13, 13, 1]
    site.run("verify")


@pytest.mark.threads
def test_two_brokers_and_kills_count_each_point_once(site):
    brokers = [site.broker(rollups="1h:5y,1d:9y", **SMALL) for _ in range(2)]
    for turn in range(4):
        for index, broker in enumerate(brokers):
            broker.publish(readings(range(turn * 360 + index, turn * 360 + 360, 2)))
        brokers[turn % 2].kill()
        brokers[turn % 2].start()
    wait_for(lambda: any(page["end"] == 1440 for page in site.pages("d")), "all points")
    for broker in brokers:
        broker.wait_for_database("up")
    asker = Asker(brokers[0])
    wait_for(lambda: "partial" not in asker.ask("d"), "the brokers to say that they have caught up")
    assert counts(asker) == [1440] and counts(asker, every="1h") == [60] * 24
    site.run("verify")


def test_verify_finds_wrong_and_damaged_rollups_and_they_can_be_dropped(site):
    broker = site.broker(rollups="1h:5y,1d:9y", **SMALL)
    broker.store(readings(range(0, 3 * 1440, 30)) + readings(range(0, 3 * 1440, 20), "other"))
    broker.stop()
    hours = {"device": "d", "every": HOUR}
    site.db.rollups.update_one(hours, {"$set": {
        "fields": site.db.rollups.find_one({**hours, "device": "other"})["fields"]}})
    assert "device d: its rollups of 1" in site.run("verify", code=1).stdout
    site.db.rollups.update_one(hours, {"$set": {"fields.0.rolls": bson.Binary(b"\xff" * 9)}})
    assert "device d: its rollups cannot be checked" in site.run("verify", code=1).stdout
    assert "cannot be read" in site.run("query", "d", "--every", "1h", code=1).stderr
    site.run("device", "resize", "d", "--rollups", "none", "--yes")
    site.run("verify")


def test_they_are_sharded_by_device_and_go_with_it(cluster, site_on):
    site = site_on(cluster.uri)
    broker = site.broker(rollups="1h:5y", **SMALL)
    broker.store(message for n in range(12) for message in readings(range(0, 300, 5), f"d{n}"))
    assert site.client.config.collections.find_one(
        {"_id": f"{site.db.name}.rollups"})["key"] == {"device": "hashed"}
    assert counts(Asker(broker), None, combine=True) == [720]
    broker.stop()
    site.run("device", "rename", "d1", "e")
    site.run("device", "remove", "d0", "--yes")
    assert set(site.db.rollups.distinct("device")) == {"e", *(f"d{n}" for n in range(2, 12))}
