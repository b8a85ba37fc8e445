"""History and live topics over MQTT."""
import json
import signal
import time

import pytest

from history import Asker
from site_under_test import numbered
from stack.process import wait_for


@pytest.mark.both_forms
def test_positions_count_back_from_the_newest(site):
    broker = site.broker([{"name": "a", "topic": "devices/{device}/data",
                           "datafifo": {"m": 3, "n": 3}},
                          {"name": "b", "topic": "b/{device}", "datafifo": {"m": 8, "n": 10}}])
    broker.publish(numbered("d1", range(1, 11)) + [("b/d2", value) for value in range(1, 84)])
    asker = Asker(broker)
    assert asker.values("d1", s=2) == [8]
    assert asker.values("d2", s=20, e=48) == list(range(63, 34, -1))


def test_a_reply_has_flat_unescaped_names_and_exact_values(site):
    broker = site.broker()
    broker.publish([("devices/d/data", {"ts": 1747489641, "probe": {"c": 8.5}, "$a.b%": 0.1,
                                        "big": 2 ** 63 - 1, "list": [1, {"x.y": "é\0"}]})])
    asker = Asker(broker)
    assert asker.ask("d", last=1) == {"id": 0, "device": "d", "end": 1, "next": None, "points": [
        {"seq": 0, "time": "2025-05-17T13:47:21.000Z", "fields": {
            "probe.c": 8.5, "$a.b%": 0.1, "big": 2 ** 63 - 1, "list": [1, {"x.y": "é\0"}]}}]}
    assert asker.ask("d", fields=["probe"])["points"][0]["fields"] == {"probe.c": 8.5}


def test_relative_times(site):
    broker = site.broker()
    broker.publish(("devices/d/data", {"ts": time.time() - hours * 3600, "v": hours})
                   for hours in (0.5, 30, 2))
    assert Asker(broker).values("d", **{"from": "-1d", "to": "now"}) == [2, 0.5]


def test_a_cursor_stays_right_while_the_ring_turns(site):
    broker = site.broker(page_points=4, ring_pages=5)
    broker.store(numbered("d", range(20)))
    asker = Asker(broker)
    first = asker.ask("d", last=20, limit=5)
    broker.store(numbered("d", range(20, 27)))
    assert asker.values("d", cursor=first["next"]) == list(range(14, 6, -1))


@pytest.mark.both_forms
def test_a_bad_request_names_its_key(site):
    broker = site.broker()
    broker.publish(numbered("d", [1]))
    asker = Asker(broker)
    for key, value in [("lats", 1), ("last", 0), ("last", {"$gt": 0}), ("s", -1), ("limit", 10001),
                       ("from", "yesterday-ish"), ("to", {"$ne": None}), ("every", "0s"),
                       ("zone", "Mars/Olympus"), ("fields", "v"), ("fields", [{"$where": "1"}]),
                       ("cursor", "c1_1"), ("box", [1, 2, 3]), ("near", {"lat": 1}), ("index", 1)]:
        error = asker.ask("d", {key: value})["error"]
        assert error["code"] == "bad_request" and f'"{key}"' in error["message"]
    assert '"last" and "from"' in asker.ask("d", {"last": 1, "from": 0})["error"]["message"]
    for payload in [b"\xff", "[1]", "[" * 5000, " " * 20000]:
        asker.send("d", payload)
        assert asker.reply()["error"]["code"] == "bad_request"
    assert asker.ask("nobody", last=1)["error"]["code"] == "unknown_device"


def test_with_the_database_down_memory_answers_and_says_partial(mongod, site_on):
    broker = site_on(mongod.uri + "/?serverSelectionTimeoutMS=300").broker(page_points=10)
    broker.store(numbered("d", range(35)))
    asker = Asker(broker)
    assert asker.values("d", last=15) == list(range(34, 19, -1))
    mongod.kill()
    broker.publish(numbered("d", range(35, 50)))
    broker.wait_for_database("down")
    reply = asker.ask("d", last=100)
    assert reply["partial"] is True
    assert [(point["seq"], point["fields"]["v"]) for point in reply["points"]] \
        == [(v, v) for v in range(49, -1, -1)]
    assert asker.ask("stranger", last=1)["partial"] is True


@pytest.mark.threads
@pytest.mark.both_forms
def test_a_flood_of_requests_gets_busy_and_storing_goes_on(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(settings=["max_queued_messages 0"])
    broker.store(numbered("d", range(2000)))
    site.second_writer()
    asker = Asker(broker)
    flood = [("ringstore/v1/get/d", {"id": 1, "every": "1d"})] * 1500
    mongod.send(signal.SIGSTOP)  # so that the queue fills on any machine
    broker.publish(message for pair in zip(flood, numbered("e", range(1500))) for message in pair)
    broker.wait_for_counter("queries_refused", 1)
    mongod.send(signal.SIGCONT)
    codes = {asker.reply().get("error", {}).get("code") for _ in flood}
    assert codes == {None, "busy"}
    broker.wait_for_counter("stored", 3500)
    assert asker.values("e", last=1) == [1499]


def test_clients_cannot_forge_our_topics_and_requests_stay_private(site):
    broker = site.broker()
    everything = broker.subscribe("#")
    broker.publish([(f"ringstore/v1/{kind}/d", "forged") for kind in ("reply", "live", "status")]
                   + [("ringstore/v1/get/d", "{}")], retain=True)
    message = everything.next()
    assert message.topic == "ringstore/v1/reply/d" and b"unknown_device" in message.payload


@pytest.mark.threads
@pytest.mark.both_forms
def test_live_points_and_status(site):
    broker = site.broker([{"name": "t", "topic": "t/{device}", "datatype": {"v": "boolean"},
                           "datafifo": {"interval": "300ms"}}], live="true")
    live = broker.subscribe("ringstore/v1/live/+")
    status = broker.subscribe("ringstore/v1/status/d")
    broker.publish([("t/d", {"ts": 1747489641, "v": "ON", "a": {"b": 1}})])
    assert json.loads(live.next().payload) == {
        "device": "d", "time": "2025-05-17T13:47:21.000Z", "fields": {"v": True, "a.b": 1}}
    assert [status.next().payload, status.next().payload] == [b"on", b"off"]
    wait_for(lambda: site.db.devices.find_one({"status": "off"}), "the registry to say off")
    retained = broker.subscribe("ringstore/v1/status/d").next()
    assert retained.retain and retained.payload == b"off"
    broker.publish([("t/d", "off")])
    assert status.next().payload == b"on"


def test_a_device_that_falls_silent_during_a_restart_goes_off(site):
    broker = site.broker([{"name": "t", "topic": "t/{device}", "datafifo": {"interval": "1h"}}],
                         live="true")
    broker.store([("t/d", 1)])
    broker.stop()
    site.db.devices.update_one({"status": "on"}, {"$set": {"datafifo.interval": 100}})
    status = broker.start().subscribe("ringstore/v1/status/d")
    # The broker of a bridge has kept the last status.
    wait_for(lambda: status.next().payload == b"off", "the status off")


def test_retention_expires_pages_and_the_ring_goes_on(mongod, site_on):
    mongod.admin("setParameter", ttlMonitorSleepSecs=1)
    site = site_on(mongod.uri)
    broker = site.broker([{"name": "t", "topic": "t/{device}", "retention": "30d",
                           "datafifo": {"m": 4, "n": 0}}])

    def aged(device, days, values):
        return [(f"t/{device}", {"ts": time.time() - days * 86400, "v": v}) for v in values]

    broker.store(aged("some", 40, range(8)) + aged("some", 1, range(8, 14))
                 + aged("all", 40, range(6)))
    wait_for(lambda: site.db.pages.count_documents({}) == 2, "the old pages to expire")
    broker.store(aged("all", 0, [6]))
    asker = Asker(broker)
    assert asker.values("some", last=100) == list(range(13, 7, -1))
    assert asker.values("some", after=-1, limit=2) == list(range(8, 14))
    assert [point["seq"] for point in asker.ask("all", last=9)["points"]] == [8]
    broker.stop()
    site.run("verify")


@pytest.mark.parametrize("start", [1761429600, 1743285600], ids=["autumn", "spring"])
def test_buckets_count_each_point_once_over_a_change_of_the_clock(site, start):
    broker = site.broker(page_points=50)
    broker.store(("devices/d/data", {"ts": start + 60 * v, "v": v}) for v in range(480))
    asker = Asker(broker)
    asker.hurry()
    for every in ("25m", "40m", "45m", "150m"):
        request = {"every": every, "zone": "Europe/Berlin"}
        whole = asker.all("d", request, "buckets")
        assert sum(bucket["fields"]["v"]["count"] for bucket in whole) == 480
        for limit in (1, 2):
            assert asker.all("d", {**request, "limit": limit}, "buckets") == whole


def test_newest_first_pages_through_late_points_and_equal_times(site):
    broker = site.broker(page_points=7)
    broker.store(("devices/d/data", {"ts": 1700000000 + v * 37 % 11, "v": v,
                                     **({"rare": v} if v % 9 == 0 else {})}) for v in range(100))
    asker = Asker(broker)
    span = {"from": 1700000001, "to": 1700000009}
    rising = asker.all("d", span, "points")
    falling = {**span, "newest_first": True, "limit": 3}
    assert len(rising) > 70 and asker.all("d", falling, "points") == rising[::-1]
    assert [point["seq"] for point in asker.all("d", {**falling, "fields": ["rare"]}, "points")] \
        == [point["seq"] for point in rising[::-1] if "rare" in point["fields"]]
    assert "newest_first" in asker.ask("d", falling, every="1h")["error"]["message"]
