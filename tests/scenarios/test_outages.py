"""Nothing acknowledged is lost when MongoDB, the broker or the disk fails."""
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from site_under_test import NOWHERE, numbered
from stack.process import wait_for
from wire import Publisher


def move_to(broker, uri):
    broker.options["mongodb_uri"] = uri
    return broker.start()


@pytest.mark.threads
@pytest.mark.both_forms
def test_starts_without_mongodb_and_catches_up(mongod, site_on):
    site = site_on(mongod.uri)
    mongod.kill()
    broker = site.broker(page_points=7)
    broker.publish(numbered("d", range(500)))
    broker.wait_for_database("down")
    broker.kill()
    broker.start().publish(numbered("d", range(500, 1000)))
    broker.wait_for_database("down")
    mongod.start()
    broker.settle()
    assert site.values("d") == list(range(1000))
    broker.wait_for_log("MongoDB is back")
    assert broker.log.count("MongoDB is unavailable") == 2
    assert broker.log.count("MongoDB is back") == 1


@pytest.mark.parametrize("sync", ["100ms", "always"])
@pytest.mark.both_forms
def test_sigkill_loses_no_unflushed_point(site, sync):
    broker = site.broker(flush_interval="1h", page_points=50, journal_sync=sync)
    broker.publish(numbered("d", range(120)) + [("devices/d/data", "bad")])
    broker.wait_for_counter("stored", 100)
    broker.kill()
    assert broker.start().stop() == 0
    assert site.values("d") == list(range(120))
    assert site.db.rejects.count_documents({}) == 1


def test_a_mark_can_stand_inside_a_message(site):
    broker = site.broker(flush_interval="1h", page_points=4)
    broker.publish([("devices/d/data", list(range(10)))])
    broker.wait_for_counter("stored", 8)
    broker.kill()
    assert site.values("d") == list(range(8))
    broker.start().stop()
    assert site.values("d") == list(range(10))


def test_marks_ahead_of_the_journal_cover_no_new_message(site):
    broker = site.broker()
    checkpoint = (broker.journal / "checkpoint").read_bytes()
    broker.store(numbered("d", range(100)))
    broker.kill()
    # A power cut: MongoDB has the points, and the disk saw only the first few.
    (broker.journal / "checkpoint").write_bytes(checkpoint)
    for segment in broker.journal.glob("*.journal"):
        content = segment.read_bytes()
        segment.write_bytes(content[:1000] + bytes(len(content) - 1000))
    broker.start().store(numbered("d", range(100, 110)))
    assert site.values("d") == list(range(110))


def test_marks_of_finished_journals_do_not_pile_up(site):
    broker = site.configure()
    for number in range(5):
        broker.start().store(numbered("d", [number]))
        broker.stop()
        shutil.rmtree(broker.journal)
    assert site.values("d") == list(range(5))
    assert len(site.pages("d")[0]["marks"]) == 1


def test_damage_costs_only_the_damaged_message(site):
    broker = site.broker(mongodb_uri=NOWHERE)
    broker.publish(numbered("d", range(100, 200)))
    broker.kill()
    segment = min(broker.journal.glob("*.journal"))
    segment.write_bytes(segment.read_bytes().replace(b'"v": 150', b'"v": 170'))
    move_to(broker, site.uri).wait_for_counter("stored", 99)
    assert site.values("d") == [v for v in range(100, 200) if v != 150]
    broker.wait_for_log(f"the file is kept as {segment.name}.damaged")
    broker.wait_for_counter("damaged_bytes", 1)
    assert b'"v": 101' in Path(f"{segment}.damaged").read_bytes()


@pytest.mark.parametrize("version", [4, 5])
def test_a_full_journal_disconnects_without_an_ack(site, version):
    broker = site.broker(mongodb_uri=NOWHERE, journal_max="64KiB")
    with Publisher(broker.port, version) as publisher:
        acked = next(v for v in range(5000) if not publisher.publish(numbered("d", [v])))
    assert acked > 400
    broker.wait_for_counter("refused", 1)
    assert sum(file.stat().st_size for file in broker.journal.glob("*.journal")) <= 64 * 1024
    broker.publish([("not/ours", "x")])
    broker.publish(numbered("d", [-1]), qos=0)
    broker.wait_for_counter("dropped", 1)
    broker.kill()
    move_to(broker, site.uri).wait_for_counter("stored", acked)
    assert site.values("d") == list(range(acked))


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.both_forms
def test_on_full_drop_counts_what_it_loses(site, version):
    broker = site.broker(mongodb_uri=NOWHERE, journal_max="64KiB", on_full="drop")
    broker.publish(numbered("d", range(2000)), version=version)
    wait_for(lambda: broker.counters["received"] + broker.counters["dropped"] == 2000, "counters")
    kept = broker.counters["received"]
    assert 400 < kept < 2000
    broker.kill()
    move_to(broker, site.uri).wait_for_counter("stored", kept)
    values = site.values("d")
    assert len(values) == kept and values == sorted(set(values))


@pytest.mark.threads
def test_a_slow_device_does_not_pin_the_journal(site):
    broker = site.broker(flush_interval="1h", journal_max="128KiB")
    broker.publish_through_refusals(numbered("slow", [0]) + numbered("busy", range(5000)))
    wait_for(lambda: site.values("slow") == [0], "the slow device's point")
    broker.wait_for_counter("received", 5001)
    broker.stop()
    assert site.values("busy") == list(range(5000))


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]).returncode:
        pytest.skip("filling a disk needs the right to mount one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("version", [4, 5])
def test_a_full_disk_is_an_error_and_not_a_crash(small_disk, site, version):
    broker = site.broker(journal_dir=small_disk, journal_max="1MiB")
    with pytest.raises(OSError), open(small_disk / "ballast", "wb", buffering=0) as ballast:
        while ballast.write(bytes(4096)):
            pass
    broker.options["mongodb_uri"] = NOWHERE
    broker.kill()
    with Publisher(broker.start().port, version) as publisher:
        acked = next(v for v in range(50000) if not publisher.publish(numbered("d", [v])))
    broker.wait_for_log("No space left on device")
    (small_disk / "ballast").unlink()
    broker.publish_through_refusals(numbered("d", range(acked, acked + 10)))
    broker.kill()
    move_to(broker, site.uri).wait_for_counter("stored", acked + 10)
    assert site.values("d") == list(range(acked + 10))


@pytest.mark.unsanitized
def test_memory_stays_bounded_under_a_backlog_ten_times_its_size(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(memory_max="32MiB", page_points=50)
    broker.store(numbered("first", [0]))
    # The broker itself, and the libraries' code.
    idle_mib = broker.peak_mib
    mongod.kill()
    filler = "x" * 2000
    for burst in range(170):
        broker.publish((f"devices/d{i}/data", f'{{"v":{burst},"filler":"{filler}"}}')
                       for i in range(1000))
    broker.wait_for_counter("backlog_bytes", 320 << 20)
    mongod.start()
    wait_for(lambda: broker.counters["backlog_bytes"] == 0, "the backlog", 400)
    assert broker.peak_mib < idle_mib + 32
    assert broker.counters["stored"] == 170001
    assert site.values("d999") == list(range(170))


@pytest.mark.unsanitized
@pytest.mark.both_forms
def test_sigterm_does_not_wait_for_a_frozen_database(mongod, site_on):
    # With an hour's patience, a broker that waited for MongoDB would not end within the test.
    site = site_on(f"{mongod.uri}/?socketTimeoutMS=3600000&serverSelectionTimeoutMS=3600000")
    broker = site.broker()
    broker.store(numbered("d", range(10)))
    mongod.send(signal.SIGSTOP)
    broker.publish(numbered("d", range(10, 20)))
    assert broker.stop() == 0
    mongod.send(signal.SIGCONT)
    broker.start().store(numbered("d", [20]))
    assert site.values("d") == list(range(21))


@pytest.mark.both_forms
def test_sighup_harms_nothing(site):
    broker = site.broker()
    broker.publish(numbered("d", range(10)))
    broker.send(signal.SIGHUP)
    if site.form == "plugin":
        broker.wait_for_log("Reloading config")
    broker.store(numbered("d", range(10, 20)))
    assert site.values("d") == list(range(20))


def test_a_dropped_database_is_set_up_again(site):
    broker = site.broker()
    broker.store(numbered("d", range(10)))
    site.client.drop_database(site.db.name)
    wait_for(lambda: broker.log.count("set up the database") == 2, "the second set-up")
    broker.store(numbered("d", [10]))
    assert site.values("d") == [10]
    assert site.db.devices.count_documents({}) == 1
