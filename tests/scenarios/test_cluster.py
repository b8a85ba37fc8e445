"""The production topology: two shards of three, three config servers and three mongos."""
import json
import subprocess

import pytest

from site_under_test import doctor, numbered
from stack.mosquitto import PROGRAM
from stack.process import wait_for
from weather import needs_weather, read_weather

pytestmark = pytest.mark.unsanitized


def pages_by_shard(site, collection):
    return [shard["count"] for shard in site.db.command("collStats", collection)["shards"].values()]


@needs_weather
def test_real_weather_arrives_value_for_value(cluster, site_on):
    site = site_on(cluster.uri)
    messages, expected = read_weather()
    broker = site.broker(settings=["max_queued_messages 0"])
    subscriber = broker.subscribe("devices/#")
    broker.store(messages)
    for topic, payload in messages:
        delivered = subscriber.next()
        assert (delivered.topic, delivered.payload.decode()) == (topic, payload)
    for device, rows in expected.items():
        assert site.rows(device) == rows
    assert len(pages_by_shard(site, "pages")) == 2


def test_writes_spread_over_every_mongos_and_shard(cluster, site_on):
    def inserts():
        return [router.admin("serverStatus")["opcounters"]["insert"] for router in cluster.routers]

    site = site_on(cluster.uri)
    broker = site.broker(page_points=1)
    before = inserts()
    broker.store(message for i in range(1000) for message in numbered(f"d{i}", [0]))
    broker.store(numbered("d0", range(1, 100)))
    assert all(now > then for now, then in zip(inserts(), before))
    assert all(count > 400 for count in pages_by_shard(site, "pages"))
    key = site.client.config.collections.find_one({"_id": f"{site.db.name}.pages"})["key"]
    assert list(key.items()) == [("device", "hashed"), ("pn", 1)]


def test_id_ranges_divide_new_devices_and_move_none(cluster, site_on):
    site = site_on(cluster.uri)
    broker = site.broker()
    broker.store(numbered("zebra", [0]))
    broker.stop()
    assert "3 sharded page collections" in site.run("init", "--id-ranges", "g, n").stdout
    site.broker(id_ranges="g,n").store(
        message for device in ("ant", "g", "mole", "newt", "zebra")
        for message in numbered(device, [1]))
    assert [sorted(site.db[name].distinct("device")) for name in ("pages", "pages_1", "pages_2")] \
        == [["ant", "zebra"], ["g", "mole"], ["newt"]]
    assert site.values("zebra") == [0, 1]
    assert len(pages_by_shard(site, "pages_2")) == 2


def test_the_doctor_sees_whether_pages_are_sharded(cluster, site_on):
    site = site_on(cluster.uri)
    site.db.pages.create_index([("device", 1), ("start", -1)], name="newest")
    assert "pages is not sharded" in doctor(site, site.uri, code=1)
    site.run("init")
    assert "pages lies on 2 shards" in doctor(site, site.uri)


def test_apply_is_all_or_nothing_across_shards(cluster, site_on):
    site = site_on(cluster.uri)
    ids = [f"d{number}" for number in range(40)]

    def renaming(name, order, **more):
        path = site.folder / name
        path.write_text(json.dumps([{"change": "device", "id": device, "name": name, **more}
                                    for device in order]))
        return subprocess.Popen([PROGRAM, "apply", path, "--mongodb-uri", site.uri,
                                 "--database", site.db.name], stderr=subprocess.PIPE, text=True)

    site.run("apply", "-", input=json.dumps([{"add": "device", "id": device} for device in ids]))
    assert all(pages_by_shard(site, "devices"))
    for name in ("media", "media.chunks"):
        assert site.db.command("collStats", name)["sharded"]
    assert renaming("lost", [*ids, "nobody"]).wait(90) == 1
    assert site.db.devices.distinct("name") == sorted(ids)

    racers = {name: renaming(name, order, version=1)
              for name, order in (("a", ids), ("b", ids[::-1]), ("c", ids))}
    told = {name: racer.communicate(timeout=200)[1] for name, racer in racers.items()}
    winner, = (name for name, racer in racers.items() if racer.returncode == 0)
    assert all("someone else has changed it" in told[name] for name in racers if name != winner)
    assert site.db.devices.distinct("name") == [winner]

    # Our own transaction on the last record keeps the victim from ever committing.
    with site.client.start_session() as session:
        session.start_transaction()
        site.db.devices.update_one({"_id": ids[-1]}, {"$set": {"x": 1}}, session=session)
        victim = renaming("killed", ids)
        wait_for(lambda: list(site.client.admin.aggregate([
            {"$currentOp": {"idleSessions": True}},
            {"$match": {"appName": "ringstore", "transaction": {"$exists": True}}}])),
            "its transaction")
        victim.kill()
        victim.wait()
    assert site.db.devices.distinct("name") == [winner]
    site.client.admin.command("killAllSessions", [])
    assert renaming("again", ids, version=2).wait(200) == 0
    assert site.db.devices.distinct("name") == ["again"]
