"""The log: points in no page yet outlast their broker's disk, and all readers see them."""
import datetime
import json
import shutil
import signal
import time
from itertools import pairwise

import pytest

import odd_traffic as odd
from history import Asker
from influx import rows
from site_under_test import NOWHERE, doctor, numbered, timed
from stack.process import wait_for
from web import serving

LAZY = {"flush_interval": "1h"}


def logged(site, messages, broker=None, **options):
    broker = broker or site.broker(**{**LAZY, **options})
    before = broker.counters["logged"]
    broker.publish(messages)
    broker.wait_for_counter("logged", before + len(messages))
    return broker


def fleet(count, numbers):
    return [message for number in numbers for device in range(count)
            for message in numbered(f"d{device:04}", [number])]


def lose(site, broker):
    """Returns where its journal has gone."""
    broker.kill()
    site.age_leases()
    return shutil.move(broker.journal, site.folder / f"{broker.name}-disk")


def exported(site, *flags, **more):
    found = {}
    for point in map(json.loads, site.run("export", "--format", "jsonl", *flags, **more)
                     .stdout.splitlines()):
        found.setdefault(point["device"], []).append(point["fields"]["v"])
    return found


def brokers(site):
    return {line["name"].split("/")[-2]: line for line in map(
        json.loads, site.run("broker", "list", "--format", "jsonl").stdout.splitlines())}


def wait_for_takeover(site):
    wait_for(lambda: site.db.journals.find_one({"taken_over": {"$exists": True}, "open": None}),
             "the takeover", 90)


@pytest.mark.threads
@pytest.mark.both_forms
def test_every_reader_sees_what_is_only_in_the_log(site):
    first = site.broker(page_points=4, **LAZY)
    first.publish(fleet(300, range(6)))
    wait_for(lambda: site.db.log.find_one({"points": {"$elemMatch": {
        "device": "d0299", "data.v": 5}}}) and first.counters["stored"] == 1200, "all of it")
    second, admin = serving(site, **LAZY)
    second.publish(numbered("d0007", [6]))
    asker = Asker(second)
    reply = asker.ask("d0007", after=-1)
    assert [(point["seq"], point["fields"]["v"]) for point in reply["points"]] \
        == [(v, v) for v in range(7)] and "partial" not in reply
    assert rows(admin, 'SELECT count(v), max(v) FROM "default"') == [[0, 1801, 6]]
    assert [entry["latest"]["v"]["value"] for entry in admin.get("points", latest="true")[
        "devices"]] == [5] * 7 + [6] + [5] * 292
    wait_for(lambda: second.counters["logged"], "the second log")
    assert exported(site) == {f"d{device:04}": list(range(6 + (device == 7)))
                              for device in range(300)}


@pytest.mark.threads
def test_a_broker_that_has_lost_its_journal_stores_its_own_log(site):
    broker = logged(site, fleet(40, range(9)), page_points=20, memory_max="8MiB")
    logged(site, timed("t", range(15)) + timed("t", [14]), broker)
    broker.kill()
    shutil.rmtree(broker.journal)
    broker.restart(flush_interval="0").store(numbered("d0003", [9]))
    wait_for_takeover(site)
    assert site.values("t") == list(range(15))
    assert all(site.values(f"d{device:04}") == list(range(9 + (device == 3)))
               for device in range(40))
    wait_for(lambda: site.db.log.count_documents({}) == 0, "the log to be trimmed")
    site.run("verify")


@pytest.mark.slow
def test_two_take_over_and_the_first_comes_back_with_its_journal(site):
    types = [{"name": "own", "topic": "devices/{device}/data", "datafifo": {"m": 50, "n": 0}}]
    lost = logged(site, fleet(600, range(3)) + numbered("heavy", range(49)), types=types)
    wait_for(lambda: site.db.devices.delete_one({"_id": "d0001"}).deleted_count, "its record")
    lost.kill()
    lost.restart(mongodb_uri=NOWHERE).publish(fleet(600, [3]))
    disk = lose(site, lost)
    takers = [site.broker(memory_max="4MiB") for _ in range(2)]
    wait_for(lambda: site.db.pages.count_documents({}) > 0, "the first page", 90)
    takers[0].kill()
    wait_for(lambda: site.db.pages.count_documents({}) == 601, "all pages", 90)
    assert site.db.devices.find_one({"_id": "d0001"})["type"] == "own"
    shutil.move(disk, lost.journal)
    lost.restart(mongodb_uri=site.uri, flush_interval="0").settle()
    assert [{row["v"] for row in page["data"]} for page in site.db.pages.find({"count": 4})] \
        == [{0, 1, 2, 3}] * 600 and site.values("heavy") == list(range(49))


def test_a_takeover_registers_devices_with_their_tags(site):
    types = [{"name": "room", "topic": "devices/{device}/{tag:use}"}]
    lose(site, logged(site, fleet(3000, [0]), types=types))
    site.broker()
    wait_for(lambda: site.db.devices.count_documents({"tags.use": "data"}) == 3000, "the records")


def test_a_takeover_reads_about_many_rings_at_once(site):
    stored = {f"d{device:04}": device % 15 for device in range(300)}
    broker = site.broker(page_points=4, ring_pages=3, flush_budget=100000)
    broker.store([message for device, count in stored.items()
                  for message in numbered(device, range(count))])
    broker.stop()
    # The registry's copy of a ring's end may lag.
    site.db.devices.update_many({"_id": {"$regex": "[05]$"}}, {"$set": {"datafifo.end": 0}})
    # These neither fill a page nor begin a lap, which would take a fold.
    grown = [device for device, count in stored.items() if count % 4 < 3 and count != 12]
    broker.restart(**LAZY)
    lose(site, logged(site, [numbered(device, [stored[device]])[0] for device in grown], broker))

    site.db.create_collection("system.profile", capped=True, size=50000000)
    site.db.command("profile", 2)
    taker = site.broker()
    wait_for_takeover(site)
    site.db.command("profile", 0)
    reads = site.db.system.profile.count_documents
    assert reads({"command.find": "pages", "command.sort.start": -1}) < 5
    assert reads({"command.find": "rollups", "command.filter.device": {"$type": "string"}}) < 5
    assert reads({"command.find": "pages"}) > 0
    taker.wait_for_counter("taken_over", len(grown))
    assert taker.counters["conflicts"] == 0
    for device, count in stored.items():
        assert site.values(device) == list(range(count + (device in grown)))[-12:]


@pytest.mark.slow
def test_pages_get_one_writer_while_the_log_is_slow(mongod, site_on):
    site = site_on(mongod.uri)
    types = [{"name": "paged", "topic": "paged/{device}", "datafifo": {"m": 1}},
             {"name": "lazy", "topic": "devices/{device}/data", "datafifo": {"m": 10000}}]
    broker = logged(site, numbered("lazy", [0]), types=types)
    mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
        "failCommands": ["insert"], "blockConnection": True, "blockTimeMS": 600})
    logged(site, numbered("lazy", [1]), broker)
    site.db.create_collection("system.profile", capped=True, size=50000000)
    site.db.command("profile", 2)
    broker.publish([(f"paged/d{device}", {"v": 1}) for device in range(300)] * 3)

    def all_are_stored():
        broker.publish(numbered("lazy", [2]))
        return broker.counters["stored"] >= 900

    wait_for(all_are_stored, "the pages")
    mongod.admin("configureFailPoint", "failCommand", mode="off")
    ends = site.db.system.profile.distinct(
        "ts", {"op": "insert", "ns": {"$regex": r"\.(pages|devices)$"}})
    assert len(ends) > 3
    assert min(after - before for before, after in pairwise(sorted(ends))).total_seconds() > 0.5


@pytest.mark.unsanitized
def test_a_broker_is_late_until_mongodb_has_all_of_a_flood(site):
    broker = site.broker(odd.TYPES, flush_interval="200ms", memory_max="64MiB")
    broker.publish([("huge/hog", odd.compact(list(range(at, at + 50000))))
                    for at in range(0, 500000, 50000)])
    safe_from = datetime.datetime.utcnow() + datetime.timedelta(seconds=3.5)

    def is_safe():
        broker.publish([("packed/busy", 0)] * 7)
        return site.db.journals.find_one({"seen": {"$gt": safe_from}, "late": None})

    wait_for(is_safe, "the broker to say that MongoDB has all")
    broker.kill()
    shutil.rmtree(broker.journal)
    broker.start()
    wait_for_takeover(site)
    assert site.values("hog") == list(range(300000, 500000))


def test_a_device_that_moves_keeps_its_order(site):
    first = logged(site, numbered("d", range(3)))
    second = site.broker()
    second.store(numbered("d", [3]))
    assert site.values("d") == [0, 1, 2, 3] and second.counters["taken_over"] == 3
    first.stop()
    assert site.values("d") == [0, 1, 2, 3]


def test_a_silent_broker_makes_answers_partial_until_it_is_back(site):
    other = site.broker()
    other.store(numbered("ours", [1]))
    silent = logged(site, numbered("d", range(3)))
    silent.send(signal.SIGSTOP)
    asker = Asker(other)
    reply = wait_for(lambda: (found := asker.ask("d", last=9)).get("partial") and found, "partial")
    assert len(reply["points"]) == 3 and "broker list" in reply["warnings"][0]
    assert "partial" not in asker.ask("ours", last=9) and asker.ask(None, latest=True)["partial"]
    assert exported(site, code=1) == {"d": [0, 1, 2], "ours": [1]}
    assert brokers(site)["broker2"]["state"] == "silent"
    silent.send(signal.SIGCONT)
    wait_for(lambda: "partial" not in asker.ask("d", last=9), "a whole answer")


def test_changes_of_history_reach_the_log(site):
    messages = [message for device in ("cut", "gone", "old", "part", "whole")
                for message in timed(device, range(len(device), len(device) + 4))]
    lost = logged(site, messages)
    wait_for(lambda: site.db.devices.count_documents({}) == 5, "their records")
    disk = lose(site, lost)
    times = [1700000003 + second for second in range(4)]
    assert "2 points" in site.run("delete", "cut", "--from", times[1], "--to", times[3],
                                  "--dry-run").stdout
    site.run("delete", "cut", "--from", times[1], "--to", times[3], "--yes")
    site.run("device", "remove", "gone", "--yes")
    site.run("device", "rename", "old", "new")
    site.run("device", "merge", "part", "whole", "--yes")
    expected = {"cut": [3, 6], "new": [3, 4, 5, 6], "whole": [4, 5, 5, 6, 6, 7, 7, 8]}
    assert exported(site, code=1) == expected
    assert "gone" not in str(list(site.db.log.find()))
    shutil.move(disk, lost.journal)
    lost.restart(flush_interval="0").store(numbered("last", [0]))
    wait_for_takeover(site)
    assert exported(site) == {**expected, "last": [0]}
    sums = json.loads(site.run("query", "--all", "--every", "1d", "--stats", "sum").stdout)
    assert [entry["buckets"][0]["fields"]["v"]["sum"] for entry in sums["devices"]] \
        == [9, 0, 18, 48]
    site.run("verify")


def test_admins_see_which_brokers_are_gone(site):
    _, admin = serving(site)
    stopped, idle, vanished = (site.broker() for _ in range(3))
    for broker in (stopped, idle, vanished):
        broker.store(numbered(broker.name, [1]))
    wait_for(lambda: not site.db.journals.find_one({"open": True}), "all to rest")
    stopped.stop()
    vanished.kill()
    lose(site, logged(site, numbered("d", [1])))
    states = ["running", "stopped", "running", "gone", "gone"]
    listed = brokers(site)
    assert [listed[f"broker{n}"]["state"] for n in range(1, 6)] == states
    assert [broker["state"] for broker in admin.get("brokers")["brokers"]] == states
    assert doctor(site, site.uri).count("is gone since") == 2
    gauge = f'ringstore_broker_gone{{broker="{listed["broker4"]["id"]}"}} 1'.encode()
    wait_for(lambda: gauge in admin.request("GET", "/metrics").body, "the gauge")
    assert len(admin.get("overview")["brokers"]) == 5
    site.run("broker", "forget", listed["broker3"]["id"], code=1)
    site.run("broker", "forget", listed["broker4"]["id"])
    assert admin.request("DELETE", f"brokers/{listed['broker5']['id']}").status == 204
    assert sorted(brokers(site)) == ["broker1", "broker2", "broker3"]
    wait_for(lambda: site.rows("d"), "its log to be stored all the same", 90)


def test_a_small_site_needs_no_log_and_a_busy_one_few_page_writes(site):
    broker = site.broker(flush_interval=None)
    broker.store(fleet(5, range(3)))
    assert site.db.pages.count_documents({}) == 5
    sent = 3
    while broker.counters["logged"] < 600:
        broker.publish(fleet(100, [sent]))
        sent += 1
        time.sleep(0.25)
    broker.settle()
    assert site.values("d0099") == list(range(3, sent))


def test_the_view_gives_points_and_fails_on_packed_pages(site):
    broker = site.broker([{"name": name, "topic": name + "/{device}", "page_encoding": name,
                           "datafifo": {"m": 3, "n": 3}} for name in ("rows", "packed")],
                         id_ranges="m")
    broker.store([(topic, {"ts": 1700000000 + v, "v": None if v == 8 else v}) for v in range(11)
                  for topic in ("rows/a", "rows/z", "packed/p")])
    for device in "az":
        assert [point["fields"] for point in site.db.points.find({"device": device}).sort("time")] \
            == [{"v": v} for v in (2, 3, 4, 5, 6, 7, 9, 10)]
    with pytest.raises(Exception, match="only ringstore can read the packed pages of p"):
        site.db.points.count_documents({})


def test_devices_that_leave_a_broker_which_was_idle_stay_in_order(site):
    first, second = site.broker(**LAZY), site.broker()
    second.store(numbered("other", [0]))
    wait_for(lambda: not site.db.journals.find_one({"open": True}), "both to rest")
    for device in "abc":
        logged(site, numbered(device, [0]), first)
        second.store(numbered(device, [1]))
    first.stop()
    assert [site.values(device) for device in "abc"] == [[0, 1]] * 3


def test_large_logs_of_other_devices_do_not_cut_one_short(site):
    first = logged(site, numbered("a", [0]), page_points=1000)
    second = site.broker(memory_max="4MiB")
    second.store(numbered("aa", [0]) + numbered("0", [0]))
    logged(site, numbered("b", range(400)) + [
        (f"devices/x{device:02}/data", {"v": value, "s": "y" * 8000})
        for value in range(4) for device in range(90)], first)
    answer = Asker(second).ask(None, latest=True, fields=["v"])
    found, = (one for one in answer["devices"] if one["device"] == "b")
    assert not answer.get("partial")
    assert found["latest"]["v"]["value"] == 399
