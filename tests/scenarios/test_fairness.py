"""No device or client holds up the rest."""
import collections
import json
import random
import signal

import pytest

import odd_traffic as odd
from history import Asker
from pictures import in_parts, jpeg, stored_files, text_of
from site_under_test import NOWHERE, numbered
from stack.process import wait_for
from wire import Publisher


@pytest.mark.unsanitized
def test_a_flood_into_a_tiny_ring(site):
    broker = site.broker(odd.TYPES, memory_max="64MiB")
    broker.publish(odd.batches("tiny/hog", 1200000) + numbered("other", range(20)))
    broker.settle()
    assert site.values("other") == list(range(20))
    assert site.values("hog") == list(range(1199900, 1200000))
    assert broker.counters["stored"] == 1200020 and broker.counters["page_writes"] < 200000
    site.run("verify")


@pytest.mark.unsanitized
def test_others_do_not_wait_for_a_backlog_that_takes_long(site):
    broker = site.broker(odd.TYPES, memory_max="16MiB")
    broker.publish(odd.batches("endless/hog", 1200000) + numbered("other", range(20)))
    wait_for(lambda: len(site.values("other")) == 20, "the other device")
    assert site.db.pages.estimated_document_count() < 600000
    broker.kill()


def held_site(site, **options):
    """The device `held` has a damaged ring, until the function that is returned mends it."""
    types = [{"name": "files", "topic": "cam/{device}", "kind": "media"}, *odd.TYPES]
    broker = site.broker(types, **{"memory_max": "2MiB", "page_points": 50, **options})
    broker.store(numbered("held", [0]))
    broker.stop()
    site.db.pages.update_one({}, {"$set": {"count": 99}})
    return broker, lambda: site.db.pages.update_one({"device": "held"}, {"$set": {"count": 1}})


@pytest.mark.threads
def test_a_device_that_cannot_be_stored_waits_on_disk_and_loses_nothing(site):
    broker, mend = held_site(site)
    broker.restart(mongodb_uri=NOWHERE)
    filler = "x" * 300
    broker.publish(message for v in range(1, 4001) for message in [
        ("devices/held/data", {"v": v, "filler": filler}),
        (f"devices/d{v % 100}/data", {"v": v, "filler": filler})])
    broker.publish(in_parts("cam/held", jpeg(1, 5000), 1000) + [("cam/held", jpeg(2))])
    broker.restart(mongodb_uri=site.uri).wait_for_counter("stored", 4000)
    assert Asker(broker).ask("held", last=1)["partial"]
    broker.reload_types([{"name": "plain", "topic": "devices/{device}/data", "device": "key"}])
    mend()
    broker.settle()
    assert [row["v"] for row in site.rows("held")[:-2]] == list(range(4001))
    assert stored_files(site, "held") == [jpeg(1, 5000), jpeg(2)]
    assert site.db.rejects.count_documents({}) == 0


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_deferred_points_keep_their_order_through_kills(site, seed):
    dice = random.Random(seed)
    types = [{"name": "keyed", "topic": "keyed", "device": "key", "datafifo": {"m": 30, "n": 0}},
             {"name": "short", "topic": "short/{device}", "datafifo": {"m": 2, "n": 5}}]
    broker = site.broker(types, memory_max="1MiB")
    sent = dict.fromkeys(["a", "b", "c", "s"], 0)

    def numbers(device):
        first, sent[device] = sent[device], sent[device] + dice.choice([1, 40, 5000])
        return list(range(first, sent[device]))

    for _ in range(3):
        for _ in range(6):
            keyed = {device: numbers(device) for device in dice.sample("abc", 2)}
            broker.publish([("keyed", keyed), ("short/s", numbers("s"))])
        broker.kill()
        broker.start()
    broker.publish([("short/last", 0)])
    broker.counters.wait_until_stored(broker.received, 600)
    for device in "abc":
        assert site.values(device) == list(range(sent[device]))
    assert site.values("s") == list(range(sent["s"]))[-10:]
    site.run("verify")


@pytest.mark.threads
@pytest.mark.slow
def test_memory_fills_inside_messages_while_points_are_deferred(site):
    dice = random.Random(1)
    broker = site.broker(mongodb_uri=NOWHERE, memory_max="1MiB", ring_pages=0, page_points=50)
    sent, batches = collections.Counter(), []
    for _ in range(1500):
        device, count = dice.choice([("hog", 1), ("hog", 30), (f"d{dice.randrange(200)}", 300)])
        batches.append((f"devices/{device}/data", list(range(sent[device], sent[device] + count))))
        sent[device] += count
    broker.publish(batches)
    broker.restart(mongodb_uri=site.uri).store(numbered("last", [0]))
    for device, count in sent.items():
        assert site.values(device) == list(range(count)), device


def test_a_damaged_large_page_holds_only_its_own_device(site):
    broker = site.broker(memory_max="8MiB", page_points=40)
    broker.store(numbered("large", ["x" * 60000] * 39))
    site.db.pages.update_one({}, {"$set": {"data.3": "no point"}})
    broker.restart(mongodb_uri=NOWHERE).publish(numbered("large", ["last"]) + numbered("d", [0]))
    broker.restart(mongodb_uri=site.uri).wait_for_log("device large cannot be stored")
    broker.wait_for_counter("stored", 1)
    assert site.values("d") == [0] and broker.counters.database == "up"
    broker.kill()


@pytest.mark.unsanitized
@pytest.mark.parametrize("memory", ["64MiB", "512MiB"])
def test_many_points_join_a_huge_page_in_one_pass(site, memory):
    broker = site.broker(odd.TYPES, memory_max=memory)
    sent = 0
    for count in (1, 90000, 110000, 1, 60000, 1):
        broker.store([("huge/d", odd.compact(list(range(sent, sent + count))))])
        sent += count
    assert site.values("d") == list(range(sent - 200000, sent))
    assert broker.counters["conflicts"] == 0
    assert Asker(broker).values("d", last=2) == [sent - 1, sent - 2]
    site.run("verify")


@pytest.mark.unsanitized
def test_a_packed_ring_takes_large_points_on_its_second_lap(site):
    broker = site.broker(odd.TYPES, memory_max="2GiB")
    for first in (0, 200, 350):
        broker.store(("packed/d", {"v": v, "x": text_of(random.Random(v).randbytes(45000))})
                     for v in range(first, first + (150 if first else 200)))
        assert first or "packed" in site.pages("d")[0]
    assert site.values("d") == list(range(300, 500))
    assert site.db.rejects.count_documents({}) == 0
    site.run("verify")


@pytest.mark.threads
@pytest.mark.both_forms
def test_a_flood_of_requests_leaves_room_for_others(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(settings=["max_queued_messages 0"])
    # Only MongoDB can tell that "popular" is unknown, so requests about it wait.
    broker.store(numbered("other", [1]))
    asker = Asker(broker, "other")
    mongod.send(signal.SIGSTOP)
    with Publisher(broker.port, client_id="flooder") as flooder:
        flooder.publish([("ringstore/v1/get/popular", "{}")] * 600)
        broker.wait_for_counter("queries_refused", 300)
        asker.send("other", json.dumps({"last": 1}))
        flooder.publish([("ringstore/v1/get/popular", "{}")] * 600)
        broker.wait_for_counter("queries", 1201)
    mongod.send(signal.SIGCONT)
    assert asker.reply()["points"][0]["fields"] == {"v": 1}


def test_the_lease_is_renewed_while_housekeeping_hangs(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(mongodb_uri=site.uri + "/?socketTimeoutMS=600000")
    broker.store(numbered("d", [0]))
    entered = mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
        "failCommands": ["insert"], "namespace": f"{site.db.name}.rejects",
        "blockConnection": True, "blockTimeMS": 500000})["count"]
    broker.publish([("devices/d/data", "{")])
    mongod.admin("waitForFailPoint", "failCommand", timesEntered=entered + 1, maxTimeMS=60000)
    alive = site.db.journals.find_one()["alive"]
    wait_for(lambda: site.db.journals.find_one()["alive"] > alive, "a renewal")
    broker.kill()
