"""Users, gateways and devices from the command line."""
import json

import pytest

from history import Asker
from pictures import CAMERA, jpeg, video
from site_under_test import numbered
from stack.process import wait_for
from web import Client, serving


def shown(site, kind, name):
    return json.loads(site.run(kind, "show", name, "--format", "jsonl").stdout)


@pytest.mark.slow
def test_adding_changing_and_removing(mongod, site_on):
    site = site_on(mongod.uri)
    drawn = site.run("user", "add", "alice", input="").stdout.split()[-1]
    site.run("user", "add", "alice", "--password", "long enough", code=1)
    site.run("user", "add", "bob", "--password", "short", code=2)
    assert "no user" in site.run("gateway", "add", "north", "--owner", "bob", code=2).stderr
    site.run("gateway", "add", "north", "--owner", "alice", "--location", "50.1, 8.2")
    site.run("device", "add", "d1", "--gateway", "north", "--place", "Barn", "--m", 3)
    site.run("device", "change", "d1", "--place", "", "--name", "$Pump", "--if-version", 1)
    assert "version is 2" in site.run("device", "change", "d1", "--name", "x", "--if-version", 1,
                                      code=1).stderr
    device = shown(site, "device", "d1")
    assert (device["name"], device["place"], device["version"]) == ("$Pump", "", 2)
    assert shown(site, "gateway", "north")["location"] == {"lat": 50.1, "lon": 8.2}
    assert "d1" not in site.run("device", "list", "--gateway", "south").stdout
    assert "north" not in site.run("gateway", "list", "--owner", "bob").stdout
    site.run("device", "list", "--name", "Pump", code=2)
    assert "argon" not in site.run("user", "list", "--format", "json").stdout

    broker, admin = serving(site, ring_pages=2)
    Client(admin.port).log_in("alice", drawn)
    site.run("user", "password", "alice", "--password", "-", input="another one\r\n")
    Client(admin.port).log_in("alice", "another one")
    broker.store(numbered("d1", range(10)))
    assert site.values("d1") == list(range(4, 10))
    assert "resized" in site.run("device", "change", "d1", "--n", 5, code=2).stderr
    assert admin.request("POST", "devices/d1/resize", {"n": 1},
                         confirm="true").json["ring"]["end"] == 3

    assert '"north"' in site.run("user", "remove", "alice", code=1).stderr
    assert '"d1"' in site.run("gateway", "remove", "north", code=1).stderr
    site.run("device", "remove", "d1", input="y\n", code=1)
    site.run("device", "remove", "d1", "--yes")
    site.run("gateway", "remove", "north")
    site.run("user", "remove", "alice")
    site.run("gateway", "show", "north", code=1)
    assert "replica set" in site.run("apply", "-", input='[{"add": "user", "id": "x"}]',
                                     code=1).stderr


@pytest.mark.threads
def test_only_registered_devices_with_their_own_prototypes(site):
    broker = site.broker(auto_register="false")
    broker.store(numbered("d1", [1]))
    assert "not registered" in site.db.rejects.find_one()["cause"]
    assert site.db.devices.count_documents({}) == 0
    site.run("device", "add", "d1", "--datatype", '{"v": {"type": "number", "scale": 10}}')
    wait_for(lambda: broker.store(numbered("d1", [2])) or site.values("d1")[-1] == 20, "scaling")


@pytest.mark.threads
@pytest.mark.slow
def test_removing_a_device_removes_its_pages_and_files(site):
    broker, admin = serving(site, [CAMERA])
    broker.store([(f"cam/{device}", data) for device in "abc"
                  for data in (jpeg(1), video(1, 1100000))])
    admin.request("DELETE", "devices/a", status=400)
    admin.request("DELETE", "devices/a", confirm="true")
    assert Asker(broker).ask("a")["error"]["code"] == "unknown_device"
    assert site.db.pages.distinct("device") == site.db.media.distinct("device") == ["b", "c"]
    broker.store([("cam/a", jpeg(2))])
    assert len(site.rows("a")) == 1

    # As a command leaves it that is killed after its transaction.
    site.db.devices.update_one({"_id": "b"}, {"$set": {"removed": True}})
    assert admin.ids("devices") == ["a", "c"]
    assert broker.stop() == 0
    broker.start()
    wait_for(lambda: not site.db.devices.find_one({"_id": "b"}), "the removal")
    assert site.db.pages.distinct("device") == site.db.media.distinct("device") == ["a", "c"]
    assert len(site.db["media.chunks"].distinct("files_id")) == 1
    site.run("verify")


def test_a_file_of_changes_as_people_write_it(site):
    text = ('\ufeff\r\n{"Changes": [\r\n {"Add": "User", "ID": "alice", "Role": "Admin"},\r\n'
            ' {"add": "gateway", "id": "g", "owner": "alice"},\r\n'
            ' {"add": "device", "id": "d", "gateway": "g", "datafifo": {"m": "5"}}]}\r\n')
    for wrong, cause in [
            (text.replace('"gateway": "g"', '"gateway": "h"'), 'change 3: device d: there is no'),
            (text.replace('"owner"', '"ownr"'), 'change 2: unknown key "ownr"; did you mean'),
            (text.replace('"Role": "Admin"', '"password": hunter22'), "line 3")]:
        refusal = site.run("apply", "-", input=wrong, code=2).stderr
        assert cause in refusal and "hunter" not in refusal
        assert site.db.users.count_documents({}) == 0
    assert "made: 3" in site.run("apply", "-", input=text).stdout
    assert shown(site, "user", "alice")["role"] == "admin"
