"""Alerts through kills and outages, with several brokers, and with webhooks that fail."""
import json
import signal
import time

import pytest

from alerting import MARKER, Hook, Listener, add_rules, wait_for_rules
from history import Asker
from site_under_test import EPOCH
from stack.process import wait_for

WARM = ("warm", "--field", "temp", "--above", 8)


def temp(device, value):
    return f"devices/{device}/data", {"temp": value}


def kill_and_start(broker, listener):
    broker.kill()
    return Listener(broker.start(), listener.ids)


@pytest.mark.both_forms
def test_state_survives_kills_without_mongodb(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker()
    add_rules(site, [broker], MARKER, WARM, ("slow", "--field", "v", "--above", 0, "--for", "6s"))
    listener = Listener(broker)
    mongod.kill()
    broker.publish([temp("flapped", 9), temp("flapped", 1), temp("f", 9)])
    assert len(listener.until_marker()) == 3
    start = time.time()
    broker.publish([("devices/p/data", {"v": 1})])
    listener = kill_and_start(broker, listener)
    broker.publish([temp("f", 10)])
    assert listener.brief() == ("slow", "p", "firing", 1) and time.time() - start >= 6
    broker.publish([temp("f", 2)])
    listener = kill_and_start(broker, listener)
    wait_for(lambda: broker.counters["alerts_firing"] == 2, broker.counters)
    listener.until_marker()
    broker.wait_for_database("down")
    reply = Asker(broker).ask("p", alerts=True)
    assert reply["partial"] and [change["alert"] for change in reply["firing"]] == ["slow"]
    mongod.start()
    told = site.db.alert_history
    wait_for(lambda: told.count_documents({"alert": "marker"}) == 2, "the history")
    assert [(change["device"], change["state"]) for change in told.find({"alert": "warm"})] == [
        ("flapped", "firing"), ("flapped", "resolved"), ("f", "firing"), ("f", "resolved")]
    assert site.db.alert_states.count_documents({"state": "firing", "alert": "warm"}) == 0


def test_a_change_that_was_never_published_comes_after_a_restart(site):
    mosquitto = site.bare_broker()
    bridge = site.broker(beside=mosquitto)
    add_rules(site, [bridge], MARKER, (*WARM, "--for", "1h"))
    listener = Listener(bridge)
    bridge.store([temp("f", 9)])
    # It fires into a connection that takes nothing.
    mosquitto.send(signal.SIGSTOP)
    site.run("alert", "change", "warm", "--for", "0")
    wait_for(lambda: site.db.alert_history.find_one(), "the alert")
    mosquitto.kill()
    bridge.kill()
    mosquitto.start()
    assert Listener(bridge.start(), listener.ids).brief() == ("warm", "f", "firing", 9)


@pytest.mark.parametrize("what_is_down", ["plugin", "the bridge's broker"])
def test_downtime_is_no_silence(site, what_is_down):
    mosquitto = None if what_is_down == "plugin" else site.bare_broker()
    broker = site.broker(beside=mosquitto)
    add_rules(site, [broker], ("quiet", "--silent", "1h"))
    broker.store([temp("d", 1)])
    (mosquitto or broker).kill()
    heard = time.time()
    site.run("alert", "change", "quiet", "--silent", "3s")
    wait_for(lambda: time.time() > heard + 4, "the silence to be long enough")
    start = time.time()
    (mosquitto or broker).start()
    change = wait_for(site.db.alert_history.find_one, "the alert")
    assert change["device"] == "d" and (change["time"] - EPOCH).total_seconds() > start + 2


@pytest.mark.threads
def test_a_device_that_moves_between_brokers_gives_one_alert(site):
    brokers = [site.broker(), site.broker()]
    add_rules(site, brokers, MARKER, WARM, ("slow", "--field", "v", "--above", 0, "--for", "1h"))
    one, other = map(Listener, brokers)
    for device in "abc":
        one.broker.publish([temp(device, 9)])
        fired = one.next()
        other.broker.publish([temp(device, 10)])
        assert other.until_marker() == []
        other.broker.publish([temp(device, 1)])
        assert other.next()["id"] == fired["id"].replace("firing", "resolved")
    one.broker.publish([temp("c", 11)])
    assert one.brief() == ("warm", "c", "firing", 11)
    # The other has not yet heard that it is firing.
    other.broker.publish([temp("c", 2)])
    assert other.brief() == ("warm", "c", "resolved", 2)
    one.broker.store([("devices/p/data", {"v": 1})])
    other.broker.publish([("devices/p/data", {"v": 0})])
    wait_for(lambda: site.db.alert_states.find_one({"device": "p", "state": "resolved"}), "its end")
    assert site.db.alert_history.count_documents({"alert": "warm"}) == 8


def test_a_device_that_is_heard_elsewhere_is_not_silent(site):
    brokers = [site.broker(), site.broker()]
    add_rules(site, brokers, ("quiet", "--silent", "5s"))
    one, other = map(Listener, brokers)
    one.broker.publish([temp("moved", 1), temp("dead", 1)])
    wait_for(lambda: other.broker.publish([temp("moved", 1)]) or site.db.alert_history.find_one(),
             "the dead one's alert")
    assert one.next()["device"] == "dead" and other.next()["device"] == "moved"
    other.broker.publish([temp("dead", 1)])
    assert other.brief() == ("quiet", "dead", "resolved", None)
    assert [change["device"] for change in site.db.alert_history.find({"state": "firing"})] \
        == ["dead", "moved"]


@pytest.mark.threads
@pytest.mark.both_forms
def test_many_alerts_make_a_few_messages(site):
    hook, dead = site.serve(Hook()), site.serve(Hook(None))
    broker = site.broker()
    add_rules(site, [broker], ("also", *WARM[1:], "--webhook", dead.url),
              (*WARM, "--webhook", hook.url.replace("//", "//me:s3cret-word@"),
               "--header", "X-Key: s3cret, too", "--header", "X-Two: 2"))
    broker.publish([temp("<!channel>@all", 9.5)] + [temp(f"d{n}", 9) for n in range(299)])
    _, headers, first = hook.next()
    assert (headers["X-Key"], headers["X-Two"], headers["Content-Type"]) \
        == ("s3cret, too", "2", "application/json") and "Basic" in headers["Authorization"]
    assert first["text"].splitlines()[0] \
        == "FIRING warm on ‹!channel›＠all: temp is above 8 (now 9.5)"
    bodies = [first]
    while sum(len(body["alerts"]) for body in bodies) < 300:
        bodies.append(hook.next_taken())
    assert len(bodies) < 10 and all(len(body["text"].splitlines()) <= 11
                                    and len(body["raw"]) < 20000
                                    for body in bodies)
    assert len({change["device"] for body in bodies for change in body["alerts"]}) == 300
    assert dead.next()[2]["alerts"][0]["alert"] == "also"
    wait_for(lambda: broker.counters["webhooks_waiting"] == 300, broker.counters)
    shown = site.run("alert", "list", "--format", "json").stdout + site.run("alert", "list").stdout
    assert "X-Key" in shown and "s3cret," not in shown and "s3cret-word" not in shown


def test_a_webhook_is_tried_again_also_after_a_kill(site):
    hook = site.serve(Hook(302))
    broker = site.broker()
    add_rules(site, [broker], (*WARM, "--webhook", hook.url, "--header", "X-Key: s3cret"))
    assert "redirects are not followed" in site.run("alert", "test", "warm", code=1).stderr
    broker.publish([temp("f", 9), temp("f", 1)])
    assert not any("moved" in hook.next()[2]["path"] for _ in range(3))
    wait_for(lambda: "status 302" in site.run("alert", "list").stdout, "the error to be shown")
    assert "the webhook of the alert warm fails" in broker.log and "s3cret" not in broker.log
    broker.kill()
    hook.status = 200
    broker.start()
    assert [change["state"] for change in hook.next_taken()["alerts"]] == ["firing", "resolved"]
    wait_for(lambda: "302" not in json.dumps(site.db.alerts.find_one()["delivery"].get("error")),
             "the error to go")
    site.run("alert", "test", "warm")
    assert hook.next_taken()["text"].startswith("This is only a test.\nFIRING warm on test-device")


def test_nothing_stays_firing_for_what_was_removed_while_the_broker_was_down(site):
    broker = site.broker()
    add_rules(site, [broker], WARM, ("also", *WARM[1:]), ("quiet", "--silent", "1h"))
    broker.store([temp("gone", 9), temp("kept", 9)])
    wait_for(lambda: site.db.alert_history.count_documents({}) == 4, "the alerts")
    wait_for(lambda: b"registered\0\1" in (broker.journal / "alerts.log").read_bytes()
             .rpartition(b"gone\0\x12type")[2][:50], "a census")
    broker.stop()
    site.run("device", "remove", "gone", "--yes")
    for rule in ("also", "quiet"):
        site.run("alert", "remove", rule)
    site.run("alert", "add", "also", *WARM[1:])
    broker.start()
    wait_for_rules(site, [broker])
    # The new rule of the old name fires for the stored value, as an alert of its own.
    wait_for(lambda: [change["state"] for change in site.db.alert_history.find(
        {"alert": "also", "device": "kept"}).sort("_id")].count("firing") == 2, "it anew")
    wait_for(lambda: broker.counters["alerts_firing"] == 2 and sorted(
        (case["alert"], case["device"]) for case in site.db.alert_states.find(
            {"state": {"$ne": "resolved"}})) == [("also", "kept"), ("warm", "kept")],
        "the others to end")
    # The end of the watch is written, and then no longer waits for that.
    wait_for(lambda: site.db.alert_states.find_one({"alert": "", "state": "resolved"}), "the watch")


def test_the_alert_of_a_broker_that_is_gone_ends_with_its_rule(site):
    broker = site.broker()
    add_rules(site, [broker], WARM)
    broker.store([temp("f", 9)])
    wait_for(site.db.alert_states.find_one, "the alert")
    broker.stop()
    site.run("alert", "change", "warm", "--above", 7)
    assert "warm" in site.run("alert", "firing").stdout
    site.run("alert", "change", "warm", "--field", "humidity")
    assert not site.run("alert", "firing").stdout


def test_a_text_that_is_cut_inside_a_character_is_still_sent(site):
    hook, text = site.serve(Hook()), "x" + "ä" * 60
    broker = site.broker()
    add_rules(site, [broker], ("odd", "--field", "temp", "--equals", text, "--webhook", hook.url))
    broker.publish([temp("f", text)])
    assert hook.next_taken()["alerts"][0]["value"] == text


def test_removing_a_device_and_a_rule_ends_their_alerts(site):
    broker = site.broker()
    add_rules(site, [broker], WARM, ("quiet", "--device", "brief", "--silent", "1s"))
    broker.store([temp("brief", 1), temp("f", 9)])
    wait_for(lambda: site.db.alert_states.count_documents({"state": "firing"}) == 2, "both to fire")
    site.run("device", "remove", "brief", "--yes")
    site.run("alert", "remove", "warm")
    broker.store([temp("f", 10)])
    wait_for(lambda: broker.counters["alerts_firing"] == 0
             and not site.db.alert_states.find_one({"state": "firing"}), "both to end")
