"""Alerts that must come, and what they may claim."""
import datetime
import json
import time

import pytest

from alerting import MARKER, Listener, add_rules, apply_rules, wait_for_rules
from stack.process import wait_for

WARM = ("warm", "--field", "temp", "--above", 8)


def says(device, **fields):
    return f"devices/{device}/data", fields


def firing(site):
    return {(change["alert"], change["device"]): change for change in map(
        json.loads, site.run("alert", "firing", "--format", "jsonl").stdout.splitlines())}


def seconds_of(change):
    return datetime.datetime.fromisoformat(change["time"][:-1] + "+00:00").timestamp()


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_silence_is_counted_across_restarts(site, ending):
    broker = site.broker()
    apply_rules(site, [broker],
                {"device": {"silent": "5s"}, "probe": {"silent": "5s", "field": "b"}})
    broker.store([says("dead", a=1), says("alive", a=1, b=1)])
    for _ in range(20):
        until = time.time() + 2
        wait_for(lambda: broker.publish([says("alive", a=1)]) or time.time() > until, "a short run")
        if site.db.alert_history.count_documents({}) >= 2:
            break
        getattr(broker, ending)()
        broker.start()
    assert sorted(firing(site)) == [("device", "dead"), ("probe", "alive")]
    listener = Listener(broker)
    broker.publish([says("alive", b=None), says("alive", b=2)])
    assert next(change for change in iter(listener.brief, None) if change[2] == "resolved")[:2] \
        == ("probe", "alive")


@pytest.mark.threads
def test_another_broker_takes_over_from_a_lost_one(site):
    lost, other = site.broker(), site.broker()
    apply_rules(site, [lost, other], {"quiet": {"silent": "1h"}, "lost": {"problem": "broker-lost"},
                                      "warm": {"field": "temp", "above": 8}})
    lost.store([says("d", temp=9)])
    wait_for(lambda: site.db.alert_states.count_documents({"device": "d", "time": {
        "$gt": datetime.datetime(2020, 1, 1)}}) == 2, "its watch and its alert")
    lost.kill()
    listener = Listener(other)
    site.age_leases()
    site.run("alert", "change", "quiet", "--silent", "2s")
    assert sorted(listener.brief()[0] for _ in range(2)) == ["lost", "quiet"]
    site.run("alert", "change", "warm", "--above", 10)
    assert listener.brief() == ("warm", "d", "resolved", 9)
    lost.start()
    wait_for(lambda: list(firing(site)) == [("quiet", "d")], "the broker to be back")


def test_an_outage_and_a_filling_journal(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(journal_max="8MiB")
    apply_rules(site, [broker], {"down": {"problem": "database-down", "for": "1s"},
                                 "full": {"problem": "journal-filling"}})
    listener = Listener(broker)
    mongod.kill()
    broker.publish([says("d", v=1)])
    assert listener.brief()[::2] == ("down", "firing")
    broker.publish(says("d", pad="x" * 5000) for _ in range(900))
    assert listener.brief()[::2] == ("full", "firing")
    mongod.start()
    assert sorted(listener.brief()[::2] for _ in range(2)) == [
        ("down", "resolved"), ("full", "resolved")]


def test_the_newest_value_counts_whatever_its_age(site):
    broker = site.broker()
    broker.store([says("door", open="ON"), says("shut", open=False), says("relay", open=True),
                  says("van", lat=49, lon=11), says("van", battery=3)])
    listener = Listener(broker)
    add_rules(site, [broker], MARKER, WARM, ("open", "--field", "open", "--equals", "on"))
    assert sorted(listener.brief()[:3] for _ in range(2)) == [
        ("open", "door", "firing"), ("open", "relay", "firing")]
    add_rules(site, [broker], ("away", "--outside", "48,11,500"))
    assert listener.brief()[:3] == ("away", "van", "firing")
    now = time.time()
    broker.publish((f"devices/{device}/data", [
        {"ts": now - age, "temp": value} for age, value in zip((900, 600, 360), values)])
        for device, values in [("cooled", (20, 20, 1)), ("thawed", (1, 20, 9))])
    assert listener.brief() == ("warm", "thawed", "firing", 9)
    site.run("alert", "change", "warm", "--above", 0)
    assert listener.brief() == ("warm", "cooled", "firing", 1)
    assert listener.until_marker() == []


def test_several_fields_and_places(site):
    broker = site.broker()
    add_rules(site, [broker], MARKER, ("low", "--field", "*batt*", "--field", "v", "--below", 10),
              ("home", "--inside", "48,11,500"), ("away", "--outside", "48,11,500"))
    listener = Listener(broker)
    broker.publish([says("a", Battery=5, temp=1), says("a", v=50), says("a", v=3)])
    assert listener.next()["field"] == "Battery"
    broker.publish([says("a", Battery=90)])
    assert listener.until_marker() == []
    broker.restart()
    listener = Listener(broker, listener.ids)
    broker.publish([says("a", Battery=80)] + [
        says("t", lat=lat, lon=11, acc=accuracy)
        for lat, accuracy in [(48.01, 900), (48, 2000), (48, 20), (48.005, 100), (48.02, 900)]]
        + [says("a", v=60)])
    assert sorted(listener.until_marker()) == [
        ("away", "t", "firing", 2224), ("home", "t", "firing", 0), ("home", "t", "resolved", 2224),
        ("low", "a", "resolved", 60)]


def test_a_field_is_not_silent_for_the_time_without_its_rule(site):
    broker = site.broker()
    probe = ("probe", "--field", "b", "--silent", "1h")
    add_rules(site, [broker], MARKER, probe)
    broker.store([says("p", b=1)])
    site.run("alert", "remove", "probe")
    until = time.time() + 4
    wait_for(lambda: time.time() > until, "a time without the rule")
    added = time.time()
    listener = Listener(broker)
    add_rules(site, [broker], (*probe[:-1], "2s"))
    assert seconds_of(listener.next()) >= added + 2


def test_a_reading_that_is_sent_again_is_no_life(site):
    one, other = site.broker(), site.broker()
    add_rules(site, [one, other], MARKER, ("quiet", "--device", "d", "--silent", "2s"))
    listener = Listener(one)
    reading = says("d", ts=1747476000, temp=1)
    one.publish([reading])
    wait_for(lambda: ("quiet", "d") in firing(site) and site.db.alert_states.find_one(
        {"alert": "", "time": {"$gt": datetime.datetime(2020, 1, 1)}}), "the silence")
    one.restart()
    listener = Listener(one, listener.ids)
    one.publish([reading])
    assert "resolved" not in [change[2] for change in listener.until_marker()]
    assert ("quiet", "d") in firing(site)
    one.publish([says("d", ts=1747476060, temp=1)])
    assert listener.brief() == ("quiet", "d", "resolved", None)


def test_edits_and_renames_end_only_what_no_longer_holds(site):
    broker = site.broker()
    listener = Listener(broker)
    add_rules(site, [broker], MARKER, (*WARM, "--device", "old"))
    broker.store([says("old", ts=time.time() - 100, temp=9), says("old", temp=12)])
    fired = listener.next()
    wait_for(lambda: firing(site)["warm", "old"]["value"] == 12, "the present value")
    assert firing(site)["warm", "old"]["value_at_firing"] == 9

    site.run("device", "rename", "old", "new")
    wait_for_rules(site, [broker])
    site.run("alert", "change", "warm", "--device", "")
    wait_for_rules(site, [broker])
    assert listener.until_marker() == []
    wait_for(lambda: [change["id"] for key, change in firing(site).items()
                      if key == ("warm", "new")] == [fired["id"]], "it to go on")
    assert ("warm", "old") not in firing(site)

    edited = time.time()
    site.run("alert", "change", "warm", "--above", 20)
    ended = listener.next()
    assert (ended["device"], ended["state"], ended["value"], ended["reason"]) == (
        "new", "resolved", 12, "the rule was changed") and seconds_of(ended) > edited

    add_rules(site, [broker], ("quiet", "--device", "new", "--silent", "1s"))
    assert listener.brief()[:3] == ("quiet", "new", "firing")
    site.run("alert", "change", "quiet", "--silent", "1h")
    assert listener.next()["reason"] == "the rule was changed"


def test_a_silence_goes_on_through_a_rename(site):
    broker = site.broker()
    add_rules(site, [broker], ("quiet", "--silent", "1h"))
    broker.store([says("old", v=1)])
    heard = time.time()
    wait_for(lambda: time.time() > heard + 3, "some silence")
    site.run("device", "rename", "old", "new")
    site.run("alert", "change", "quiet", "--silent", "2s")
    change = wait_for(lambda: firing(site).get(("quiet", "new")), "the alert")
    assert seconds_of(change) - change["value"] < heard + 2
    assert list(firing(site)) == [("quiet", "new")]


def test_alerts_follow_a_merge(site):
    broker = site.broker()
    listener = Listener(broker)
    add_rules(site, [broker], (*WARM, "--device", "old"))
    broker.store([says("new", ts=time.time() - 100, temp=1), says("old", temp=12)])
    fired = listener.next()
    wait_for(site.db.alert_history.find_one, "the history")
    site.run("device", "merge", "old", "new", "--yes")
    wait_for_rules(site, [broker])
    broker.publish([says("new", temp=2)])
    ended = listener.next()
    assert (ended["id"], ended["device"], ended["value"]) \
        == (fired["id"].replace("firing", "resolved"), "new", 2)
    wait_for(lambda: [change["device"] for change in site.db.alert_history.find()] == ["new"] * 2,
             "both changes")


def test_a_reading_that_is_sent_again_to_another_broker_ends_no_silence(site):
    one, other = site.broker(), site.broker()
    add_rules(site, [one, other], MARKER, ("quiet", "--device", "dead", "--silent", "3s"))
    reading = says("dead", ts=time.time() - 1, v=1)
    one.store([reading])
    wait_for(lambda: ("quiet", "dead") in firing(site), "the alert")
    listener = Listener(other)
    # A broker reads the others' alerts before it publishes one of its own.
    listener.until_marker()
    other.publish([reading])
    assert listener.until_marker() == []
    other.publish([says("dead", ts=time.time(), v=1)])
    assert listener.brief()[:3] == ("quiet", "dead", "resolved")


def test_a_device_that_cannot_be_read_is_checked_later(site):
    broker = site.broker()
    broker.store([says("f", temp=9)])
    broker.stop()
    site.db.pages.update_many({}, {"$inc": {"format": 100}})
    site.run("alert", "add", *WARM)
    broker.start()
    wait_for(lambda: "left out of the check" in broker.log, "the first check")
    site.db.pages.update_many({}, {"$inc": {"format": -100}})
    wait_for(lambda: ("warm", "f") in firing(site), "the alert")
