"""An admin's slip, a wrong clock or a copied folder loses, doubles and invents nothing."""
import datetime
import shutil
import time

import pytest

from history import Asker
from mishaps import befall
from pictures import CAMERA, in_parts, jpeg, stored_files, text_of
from site_under_test import EPOCH, NOWHERE, numbered, timed
from stack.process import ROOT, wait_for
from wire import Publisher

PLAIN = {"name": "plain", "topic": "devices/{device}/data"}
KEPT_A_MONTH = {**PLAIN, "datafifo": {"m": 2, "n": 0}, "retention": "30d"}


def seconds(date):
    return (date - EPOCH).total_seconds()


@pytest.mark.unsanitized
@pytest.mark.parametrize("behind", ["1970", "a week"])
def test_a_clock_that_is_behind_does_not_overrule_devices(site, behind):
    broker = site.configure([KEPT_A_MONTH], rollups="none")
    mishaps = befall(broker)
    mishaps.clock_shift_s = -7 * 86400
    if behind == "1970":
        mishaps.unset_clock()
    now = int(time.time())
    broker.start().store([("devices/d/data", {"ts": now, "v": 0}), *numbered("untimed", [0]),
                          ("devices/mad/data", {"ts": now + 10**8, "v": 0})])
    assert site.rows("d") == [{"time": EPOCH + datetime.timedelta(seconds=now), "v": 0}]
    assert "_clock" in site.rows("mad")[0]
    assert all(seconds(page["expires"]) > now for page in site.db.pages.find())
    if behind == "1970":
        assert now - 5 < seconds(site.rows("untimed")[0]["time"]) < time.time() + 5


@pytest.mark.unsanitized
@pytest.mark.parametrize("told_by", ["mongodb", "time server"])
def test_arrivals_are_corrected_when_the_time_is_learned_later(mongod, site_on, told_by):
    site = site_on(mongod.uri)
    mongod.kill()
    broker = site.configure([KEPT_A_MONTH, CAMERA], memory_max="1MiB", page_points=50)
    mishaps = befall(broker)
    mishaps.unset_clock()
    began = time.time()
    broker.start().publish([*in_parts("cam/c", jpeg(1, 5000), 1000), ("cam/c", jpeg(2)),
                            *numbered("few", range(3))])
    broker.wait_for_counter("devices_active", 2)
    broker.publish((f"devices/d{v % 40}/data", {"v": v, "x": "x" * 200}) for v in range(4000))
    if told_by == "time server":
        mishaps.clock_shift_s = 0
    mongod.start()
    broker.settle()
    assert site.values("few") == [0, 1, 2]
    assert all(site.values(f"d{d}") == list(range(d, 4000, 40)) for d in range(40))
    assert stored_files(site, "c") == [jpeg(1, 5000), jpeg(2)]
    times = [seconds(row["time"]) for device in site.db.devices.distinct("_id")
             for row in site.rows(device)]
    assert began - 5 < min(times) and max(times) < time.time() + 5


@pytest.mark.unsanitized
def test_a_backlog_from_1970_does_not_expire(site):
    broker = site.configure([KEPT_A_MONTH], mongodb_uri=NOWHERE)
    mishaps = befall(broker)
    mishaps.unset_clock()
    now = int(time.time())
    broker.start().publish([("devices/d/data", {"ts": now, "v": 0}), *numbered("untimed", [0])])
    broker.kill()
    mishaps.clock_shift_s = 0
    broker.restart(mongodb_uri=site.uri).wait_for_counter("stored", 2)
    assert seconds(site.rows("d")[0]["time"]) == now
    assert "expires" not in site.pages("untimed")[0]


@pytest.mark.threads
@pytest.mark.parametrize("slip", [{"topic": "devcies/{device}/data"}, {"format": "xml"},
                                  {"datatype": {"v": "boolean"}}, {"when": {"kind": "x"}}],
                         ids=lambda slip: next(iter(slip)))
@pytest.mark.both_forms
def test_a_slip_in_the_types_spares_the_backlog(site, slip):
    right = {**PLAIN, "datatype": {"image": "media"}}
    broker = site.broker([right], mongodb_uri=NOWHERE, memory_max="1MiB")
    broker.publish((f"devices/d{v % 20}/data", {"v": v, "x": "x" * 1000}) for v in range(2000))
    broker.publish([("devices/c/data", {"image": text_of(jpeg(1))})])
    broker.reload_types([{**PLAIN, **slip}])
    broker.kill()
    broker.write_types([{**PLAIN, **slip, "description": "still wrong"}])
    broker.restart(mongodb_uri=site.uri).wait_for_counter("stored", 2001)
    assert site.values("d7") == list(range(7, 2000, 20))
    assert site.db.rejects.count_documents({}) == 0
    if "datatype" not in slip:
        assert stored_files(site, "c") == [jpeg(1)]


def test_what_comes_while_a_topic_is_mistyped_can_be_replayed(site):
    broker = site.broker([PLAIN])
    broker.store(numbered("d", [0]))
    broker.reload_types([{**PLAIN, "topic": "devcies/{device}/data"}])
    broker.store(numbered("d", [1, 2]))
    assert site.db.rejects.count_documents({}) == 2
    broker.reload_types([PLAIN])
    site.run("rejects", "--replay", "--types-file", broker.options["types_file"])
    assert site.values("d") == [0, 1, 2]


def test_a_repair_of_the_types_reaches_the_backlog(site):
    broker = site.broker([{**PLAIN, "format": "xml"}], mongodb_uri=NOWHERE)
    broker.publish(numbered("d", range(10)))
    broker.kill()
    broker.write_types([PLAIN])
    broker.restart(mongodb_uri=site.uri).wait_for_counter("stored", 10)
    assert site.values("d") == list(range(10))


@pytest.mark.parametrize("holder", ["an upload", "a slow device"])
def test_what_is_read_again_brings_nothing_back(site, holder):
    strict = {**PLAIN, "datafifo": {"m": 1}, "datatype": {"v": {"type": "number", "max": 50}}}
    slow = {"name": "slow", "topic": "slow/{device}"}
    broker = site.broker([CAMERA, strict, slow], flush_interval="1h")
    parts = in_parts("cam/c", jpeg(1, 3000), 1000)
    broker.publish(parts[:1] if holder == "an upload" else [("slow/s", 0)])
    broker.publish(numbered("gone", range(5)) + numbered("mended", [99]))
    broker.wait_for_counter("stored", 5)
    wait_for(lambda: site.db.rejects.count_documents({}), "the reject")
    site.run("device", "remove", "gone", "--yes")
    broker.reload_types([CAMERA, {**PLAIN, "datafifo": {"m": 1}}, slow])
    site.run("rejects", "--replay", "--types-file", broker.options["types_file"])
    if holder == "a slow device":
        broker.kill()
    broker.restart(flush_interval="20ms").store(parts[1:] + numbered("last", [0]))
    assert site.db.devices.count_documents({"_id": "gone"}) == 0 and site.pages("gone") == []
    assert site.values("mended") == [99]
    assert stored_files(site, "c") if holder == "an upload" else site.values("s") == [0]
    broker.store(numbered("gone", [7]))
    assert site.values("gone") == [7]
    broker.restart()
    wait_for(lambda: site.db.tombstones.count_documents({}) == 0, "the tombstone to go")


@pytest.mark.parametrize("one_after_the_other", [False, True])
def test_two_brokers_start_from_a_copied_journal(site, one_after_the_other):
    first, second = site.broker(mongodb_uri=NOWHERE, page_points=7), site.configure(page_points=7)
    first.publish(numbered("d", range(50)))
    first.stop()
    shutil.copytree(first.journal, second.journal)
    first.restart(mongodb_uri=site.uri).publish(numbered("d", range(100, 150)))
    if one_after_the_other:
        first.settle()
        first.restart().store(numbered("d", [150]))
        assert len(site.pages("d")[-1]["marks"]) == 1
    second.start().store(numbered("d", range(200, 250)))
    first.settle()
    assert sorted(site.values("d")) == [
        *range(50), *range(100, 150 + one_after_the_other), *range(200, 250)]


def test_a_journal_is_copied_from_a_running_broker(site):
    first, second = site.broker(flush_interval="1h"), site.configure()
    first.publish(numbered("d", range(5)))
    shutil.copytree(first.journal, second.journal)
    first.publish(numbered("d", range(5, 10)))
    first.kill()
    second.start().store(numbered("d", [100]))
    second.stop()
    first.start().stop()
    assert site.values("d") == [0, 1, 2, 3, 4, 100, 5, 6, 7, 8, 9]


def test_the_original_goes_on_after_its_copy_has_stored_their_backlog(site):
    first, second = site.broker(flush_interval="1h"), site.configure()
    first.publish(numbered("d", range(5)))
    shutil.copytree(first.journal, second.journal)
    second.start().store(numbered("d", [100]))
    second.restart().store(numbered("d", [101]))
    assert len(site.pages("d")[0]["marks"]) == 1
    first.stop()
    assert site.values("d") == [0, 1, 2, 3, 4, 100, 101]


@pytest.mark.threads
@pytest.mark.parametrize("before", [9, 10, 21])
def test_writing_goes_on_at_once_after_the_database_is_dropped(site, before):
    broker = site.broker(page_points=3, ring_pages=7)
    broker.store(numbered("d", range(before)))
    site.client.drop_database(site.db.name)
    broker.store(numbered("d", range(100, 112)) + [("devices/d/data", "{")] + numbered("e", [0]))
    assert site.values("d") == list(range(100, 112))
    assert len(site.db.rejects.index_information()) > 1 and "validator" in site.db.pages.options()
    site.run("verify")


@pytest.mark.parametrize("names", [["pages", "devices"], ["pages", "devices", "journals", "state"]],
                         ids=["the rings", "all"])
def test_a_restore_under_a_running_broker(site, names):
    broker = site.broker(page_points=3)
    broker.store(numbered("d", range(6)))
    backup = {name: list(site.db[name].find()) for name in names}
    broker.store(numbered("d", range(6, 15)))
    wait_for(lambda: site.db.devices.find_one()["datafifo"]["end"] == 15, "the position")
    asker = Asker(broker)
    assert asker.values("d", after=-1) == list(range(15))
    for name, documents in backup.items():
        site.db[name].delete_many({"_id": {"$nin": [document["_id"] for document in documents]}})
        for document in documents:
            site.db[name].replace_one({"_id": document["_id"]}, document)
    broker.store(numbered("d", range(100, 112)))
    assert asker.values("d", after=-1) == site.values("d") == [*range(6), *range(100, 112)]
    site.run("verify")


@pytest.mark.parametrize("newer", [False, pytest.param(True, marks=pytest.mark.unsanitized)],
                         ids=["Debian's", "2.0.20"])
def test_an_edge_broker_sends_its_retained_readings_again(site, newer):
    broker = site.configure()
    if newer:
        broker.command[0] = next((ROOT / ".tools/mosquitto").glob("*bin/mosquitto"), None) \
            or pytest.skip("it comes from conda-forge")
    broker.start()
    edge = site.bare_broker("connection up", f"address {broker.address}", "topic devices/# out 1",
                            "restart_timeout 1", "cleansession false")
    markers = iter(range(100))

    def through_edge(messages, retain):
        """A marker follows them, so that all the edge had to send is stored afterwards."""
        marker = next(markers)
        state = broker.subscribe("$SYS/broker/connection/#")
        wait_for(lambda: state.next().payload == b"1", "the edge to connect")
        with Publisher(edge.port) as sensor:
            sensor.publish(messages, retain=retain)
            wait_for(lambda: sensor.publish(numbered("marker", [marker]))
                     and marker in site.values("marker"), "the marker")

    through_edge(numbered("d", [5]), True)
    for _ in range(2):
        broker.restart()
        through_edge([], False)
    assert site.values("d") == [5]
    wait_for(lambda: site.db.rejects.find_one({"device": "d", "cause": {"$regex": "edge"}}), "it")
    # The burst after a reconnection ends by the clock alone.
    time.sleep(1.1)
    through_edge(numbered("d", [5, 5]), True)
    assert site.values("d") == [5] * 3
    for _ in range(2):
        broker.publish(numbered("sleeper", [5]), retain=True, client_id="sleeper")
    broker.stop()
    with Publisher(edge.port) as sensor:
        sensor.publish(numbered("d", [6]), retain=True)
    broker.start()
    through_edge([], False)
    assert site.values("sleeper") == [5, 5] and site.values("d") == [5, 5, 5, 6]


@pytest.mark.unsanitized
def test_a_point_waits_while_its_message_cannot_be_read_for_rejects(site):
    broker = site.configure(auto_register="false")
    mishaps = befall(broker)
    mishaps.writers_cannot_read = 1
    broker.start().publish(timed("stranger", [1]))
    wait_for(lambda: mishaps.failed_reads > 0, "a failed read")
    mishaps.writers_cannot_read = 0
    broker.settle()
    assert site.db.rejects.find_one()["device"] == "stranger"
