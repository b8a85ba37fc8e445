"""The head: how many commands MongoDB gets, and that memory never gives a stale answer."""
import collections
import contextlib
import signal
import socket
import threading
from pathlib import Path

import pytest

from history import Asker
from influx import results, rows
from relay import Hangup, MongoRelay
from site_under_test import numbered
from stack.process import wait_for
from web import serving

START = 1699999200
DEVICES = 30
POINTS = 105
SPAN = {"from": START * 1000 + 600000, "to": START * 1000 + 4200000}
OF_ONE = [{"latest": True}, {"last": 25}, {"s": 50, "e": 60}, SPAN, {**SPAN, "every": "5m"},
          {**SPAN, "stats": ["increase"]}]
OF_MANY = [{"latest": True}, {**SPAN, "every": "10m"}, {**SPAN, "every": "10m", "combine": True},
           {**SPAN, "top": {"field": "v"}}]
STATEMENTS = ['SELECT last(v) FROM "default" GROUP BY device',
              'SELECT mean(v) FROM "default" WHERE w > 1',
              "SELECT v FROM \"default\" WHERE device = 'd1'"]


def readings(numbers, devices=DEVICES):
    return [(f"devices/d{device}/data", {"ts": START + 60 * v, "v": v, "w": v % 3})
            for v in numbers for device in range(devices)]


@contextlib.contextmanager
def commands(site):
    """Afterwards, the list has the profiler's entries about data, and about any one record."""
    found = []
    site.db.system.profile.drop()
    site.db.create_collection("system.profile", capped=True, size=50000000)
    site.db.command("profile", 2)
    yield found
    site.db.command("profile", 0)
    found += site.db.system.profile.find({"$or": [
        {"ns": {"$regex": r"\.(pages|rollups)$"}, "command.listIndexes": {"$exists": False}},
        {"command.find": "users", "command.filter": {"$ne": {}}},
        {"command.find": "devices", "command.filter._id": {"$type": "string"}},
    ]}, {"command.filter": 0})


def reads(found):
    return collections.Counter(entry["ns"].split(".")[1] for entry in found
                               if "find" in entry["command"])


@pytest.fixture
def fleet(site):
    """Without rollups, whose thread reads pages in its own time."""
    broker, admin = serving(site, page_points=10, rollups="none")
    broker.store(readings(range(POINTS)))
    return broker, admin, Asker(broker)


def ask_everything(admin, asker):
    for request in OF_ONE:
        assert not {"error", "partial"} & set(asker.ask("d1", request))
    for request in OF_MANY:
        assert not {"error", "partial"} & set(asker.ask(None, request))
    for statement in STATEMENTS:
        assert results(admin, statement)[0]["series"]


def test_the_only_broker_answers_from_memory(site, fleet):
    broker, admin, asker = fleet
    assert rows(admin, STATEMENTS[2])
    broker.store(readings(range(POINTS, POINTS + 12)))
    with commands(site) as found:
        ask_everything(admin, asker)
    # A token is looked up again once the broker has noticed that it was added.
    assert reads(found) in ({}, {"users": 1})


def test_beside_another_broker_one_command_checks_all_devices_of_a_request(site, fleet):
    _, admin, asker = fleet
    other = site.second_writer()
    ask_everything(admin, asker)
    for device, request in [("d1", OF_ONE[0]), (None, {"devices": ["d1", "d2"], "latest": True}),
                            (None, OF_MANY[2])]:
        with commands(site) as found:
            asker.ask(device, request)
        assert reads(found) == {"pages": 1}, request
    other.store(readings([1000], devices=2))
    assert asker.values("d1", last=2) == [1000, POINTS - 1]


def test_a_page_is_read_once_and_only_if_it_is_needed(site):
    broker = site.broker(page_points=10, rollups="none")
    broker.store(readings(range(2005), devices=1))
    asker = Asker(broker.restart())

    def pages_read(**request):
        with commands(site) as found:
            assert "error" not in asker.ask("d0", request)
        return sum(entry["nreturned"] for entry in found if "data" in entry.get(
            "originatingCommand", entry["command"]).get("projection", {"data"}))

    # A start reads the newest 1,000 points beside the questions, unless they are in memory.
    for _ in range(2):
        wait_for(lambda: pages_read(last=1010, limit=1010) == 0, "the newest pages")
    older = {"from": START + 60 * 505, "to": START + 60 * 515}
    assert pages_read(**older) == 2
    assert pages_read(**older) + pages_read(every="2h") + pages_read(latest=True) <= 2


def test_a_batch_is_one_command_and_no_read(mongod, site_on):
    def updates():
        """A fail point that does nothing counts the commands."""
        return mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
            "failCommands": ["update"], "namespace": f"{site.db.name}.pages",
            "blockConnection": True, "blockTimeMS": 1})["count"]

    site = site_on(mongod.uri)
    broker = site.broker([{"name": "hub", "topic": "hub", "device": "payload.id"}],
                         rollups="none", flush_interval="1s")
    message = ("hub", [{"id": f"d{device}", "v": 1} for device in range(DEVICES)])
    broker.store([message])
    broker.wait_for_counter("stored", DEVICES)
    before = updates()
    with commands(site) as found:
        broker.store([message])
    assert reads(found) == {} and len(found) == DEVICES
    assert updates() - before == 1


def test_a_conflict_costs_one_read_for_the_batch(site):
    first, second = (site.broker(page_points=10, rollups="none", flush_interval="1s")
                     for _ in range(2))
    first.store(readings([0], devices=200))
    second.store(readings([1], devices=1))
    with commands(site) as found:
        first.store(readings([2], devices=200))
    assert reads(found)["pages"] <= 10
    assert site.values("d0") == [0, 1, 2] and site.values("d199") == [0, 2]


def test_what_a_command_has_changed_holds_when_it_returns(site, fleet):
    _, admin, asker = fleet
    ask_everything(admin, asker)
    site.run("device", "add", "new")
    assert asker.ask("new", last=1)["points"] == []
    site.run("delete", "d1", "--from", (START + 60 * 100) * 1000, "--to", "now", "--yes")
    assert asker.values("d1", last=1) == [99]
    site.run("device", "remove", "d2", "--yes")
    assert "d2" not in [entry["device"] for entry in asker.ask(None, latest=True)["devices"]]
    token = site.run("user", "token", "root", "brief").stdout.strip()
    admin.headers["Authorization"] = f"Bearer {token}"
    assert "d1" in admin.ids("devices")
    site.run("user", "revoke", "root", "brief")
    admin.request("GET", "devices", status=401)


def test_a_broker_that_was_paused_during_a_deletion_shows_none_of_it(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker(page_points=10, rollups="none")
    broker.store(readings(range(35), devices=1))
    asker = Asker(broker)
    assert len(asker.values("d0", last=100)) == 35
    broker.send(signal.SIGSTOP)
    site.age_leases()
    site.run("delete", "d0", "--from", START * 1000, "--to", "now", "--fields", "w", "--yes")
    # The question then comes before the lease is renewed.
    mongod.admin("configureFailPoint", "failCommand", mode={"times": 1}, data={
        "failCommands": ["update"], "namespace": f"{site.db.name}.journals",
        "blockConnection": True, "blockTimeMS": 2000})
    broker.send(signal.SIGCONT)
    assert [point["fields"] for point in asker.all("d0", {"last": 100})] \
        == [{"v": v} for v in range(34, -1, -1)]


class LateReplies(MongoRelay):
    """While `is_open` is clear, a device's registration is made but gets no reply."""

    def __init__(self, port):
        super().__init__(port)
        self.is_open = threading.Event()
        self.is_open.set()

    def to_server(self, packet, client):
        if self.is_open.is_set() or b"insert\0\x08\0\0\0devices\0" not in packet:
            return packet
        with socket.create_connection(("127.0.0.1", self.server_port)) as server:
            server.sendall(packet)
            self.is_open.wait()
        raise Hangup


def test_a_device_is_listed_while_the_reply_to_its_registration_is_late(mongod, site_on):
    site = site_on(mongod.uri)
    relay = LateReplies(mongod.port)
    broker = site.broker(mongodb_uri=relay.uri)
    broker.store(numbered("old", [1]))
    asker = Asker(broker)
    relay.is_open.clear()
    broker.publish(numbered("new", [1]))
    wait_for(lambda: site.db.devices.find_one("new"), "the record")
    assert list(asker.by_device({"latest": True}, "latest")) == ["new", "old"]
    relay.is_open.set()


def test_a_revocation_of_unknown_outcome_is_announced(mongod, site_on):
    site = site_on(mongod.uri)
    _, admin = serving(site)
    assert admin.ids("users") == ["root"]
    mongod.admin("configureFailPoint", "failCommand", mode={"times": 1}, data={
        "failCommands": ["update"], "namespace": f"{site.db.name}.users",
        "writeConcernError": {"code": 64, "errmsg": "waiting for replication timed out"}})
    site.run("user", "revoke", "root", "tests", code=3)
    admin.request("GET", "users", status=401)


def test_threads_start_when_their_feature_is_first_used(site):
    def threads():
        return {(task / "comm").read_text().strip()
                for task in Path(f"/proc/{broker.pid}/task").iterdir()}

    broker = site.broker()
    broker.store(numbered("d", [1]))
    assert not threads() & {"rs-query", "rs-files", "rs-alerts", "rs-webhooks", "rs-http"}
    assert Asker(broker).values("d", last=1) == [1]
    site.run("alert", "add", "warm", "--field", "v", "--above", 5)
    wait_for(lambda: threads() >= {"rs-query", "rs-alerts"}, "the threads")
