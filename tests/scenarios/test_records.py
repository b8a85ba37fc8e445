"""What the registry says of a device stays true, and owners stay apart."""
import datetime
import json
import time

import pytest

from history import Asker
from site_under_test import numbered
from stack.process import wait_for
from web import Client, add_viewer, next_event, serving

PLAIN = {"name": "plain", "topic": "devices/{device}/data"}
FARM = [{"name": "farm", "topic": "farm/{gateway}/{device}"}]


def lifetimes(site):
    return {page["expires"] - page["time_max"] if "expires" in page else None
            for page in site.pages("d")}


def test_a_changed_retention_reaches_the_stored_pages(site):
    broker = site.broker([{**PLAIN, "datafifo": {"m": 2, "n": 50}}], rollups="none")
    broker.store(("devices/d/data", {"ts": time.time() - v, "v": v}) for v in range(7))
    endless = {**PLAIN, "datafifo": {"m": 2, "n": 0}}
    broker.reload_types([{**endless, "retention": "30d"}])
    site.run("device", "resize", "d", "--n", 0, "--retention", "30d", "--yes")
    wait_for(lambda: lifetimes(site) == {datetime.timedelta(30)}, "the pages to expire")
    broker.reload_types([{**endless, "retention": "90d"}])
    wait_for(lambda: lifetimes(site) == {datetime.timedelta(90)}, "a longer life")
    broker.stop()
    site.run("device", "resize", "d", "--m", 3)
    assert lifetimes(site) == {datetime.timedelta(90)}
    broker.write_types([endless])
    broker.start()
    wait_for(lambda: lifetimes(site) == {None}, "the pages to stay")
    assert site.values("d") == list(range(7))


def test_a_clean_stop_writes_every_position(site):
    broker = site.broker()
    broker.store((f"devices/d{i}/data", {"lat": 1, "lon": 2}) for i in range(1500))
    broker.stop()
    assert site.db.devices.count_documents({"datafifo.end": 1, "position.lon": 2}) == 1500


def test_a_device_that_is_added_again_inherits_nothing(site):
    broker = site.broker(FARM, flush_budget=7, page_points=1)
    # One position a second is written, so that of `d` is still waiting at the stop.
    broker.store((f"farm/north/first{i}", 0) for i in range(200))
    broker.store([("farm/north/d", {"lat": 1, "lon": 2}), ("farm/north/e", {"lat": 1, "lon": 2})])
    site.run("apply", "-", "--yes",
             input=json.dumps([{"remove": "device", "id": device} for device in "de"]))
    site.run("device", "add", "d")
    broker.store([("farm/south/e", 5)])
    broker.stop()
    added, returned = site.db.devices.find({"_id": {"$in": ["d", "e"]}}).sort("_id")
    assert "position" not in added and "end" not in added["datafifo"]
    assert "position" not in returned and returned["gateway"] == "south"


def test_without_its_interval_a_device_is_on(site):
    def status(device):
        return site.db.devices.find_one({"_id": device})["status"]

    broker = site.broker([{**PLAIN, "datafifo": {"interval": "50ms"}}], live="true")
    broker.store(numbered("talks", [0]) + numbered("silent", [0]))
    wait_for(lambda: status("talks") == status("silent") == "off", "both to go off")
    broker.reload_types([PLAIN])
    broker.store(numbered("talks", [1]))
    wait_for(lambda: status("talks") == status("silent") == "on", "both to be on")
    topic = broker.subscribe("ringstore/v1/status/silent")
    wait_for(lambda: topic.next().payload == b"on", "the retained status")
    broker.stop()
    assert status("talks") == "on"


@pytest.mark.threads
def test_another_owners_gateway_cannot_feed_a_device(site):
    broker, admin = serving(site, FARM)
    broker.store((f"farm/{gateway}/{gateway}", 0) for gateway in ("north", "east", "south", "free"))
    add_viewer(admin, "alice", "north")
    admin.request("PATCH", "gateways/east", {"owner": "alice"})
    add_viewer(admin, "bob", "south")
    broker.store([("farm/south/d", "{"), ("farm/north/d", 1), ("farm/south/d", 666),
                  ("farm/east/d", 2), ("farm/south/d", 666), ("farm/free/d", 3),
                  ("farm/north/d", "[")])
    assert site.values("d") == [1, 2, 3]
    assert [reject["payload"] for reject in site.db.rejects.find(
        {"cause": {"$regex": "another owner"}})] == [b"666"] * 2
    alice = Client(admin.port)
    alice.log_in("alice")
    assert [reject["payload"] for reject in alice.get("rejects")["rejects"]] == ["["]
    assert len(admin.get("rejects")["rejects"]) == 4
    site.run("rejects", "--replay", "--types-file", broker.options["types_file"])
    assert site.values("d") == [1, 2, 3]

    with alice.open("GET", "live") as stream:
        broker.store([("farm/south/d", 666), ("farm/north/d", 4)])
        assert next_event(stream)["fields"] == {"v": 4}
    admin.request("PATCH", "devices/d", {"gateway": "south"})
    broker.store([("farm/south/d", 5), ("farm/north/d", 777)])
    assert site.values("d") == [1, 2, 3, 4, 5]

    broker.restart(flush_interval="1h").store([("farm/south/d", "")])
    broker.publish([("farm/south/d", 6), ("farm/north/d", 777), ("farm/south/d", 7)])
    assert Asker(broker).values("d", last=3) == [7, 6, 5]
