"""The broker's own access rules guard history. The rules are those printed in the manual."""
import glob
import json
import re
import subprocess

import pytest

from alerting import add_rules
from history import Asker
from site_under_test import doctor, numbered, ringstore
from stack.process import ROOT

MANUAL = (ROOT / "docs/queries.md").read_text()


def test_acl_file(site):
    rules = re.search(r"```\n(user alice\n.*?)```", MANUAL, re.S)[1]
    acl = site.folder / "acl"
    acl.write_text(f"topic readwrite devices/#\ntopic read $SYS/#\n\n{rules}"
                   "\nuser eve\ntopic write ringstore/v1/get/#\ntopic readwrite done\n")
    broker = site.broker(settings=[f"acl_file {acl}"], live="true")
    eve = broker.subscribe("#", username="eve")
    alice = Asker(broker, username="alice")
    broker.publish(numbered("d1", [7]) + numbered("d2", [8]))
    broker.publish([("ringstore/v1/get/d1", {"id": "eve"})], username="eve")
    assert alice.reply()["id"] == "eve"
    alice.send("d2", "{}")
    assert alice.values("d1", last=1) == [7]
    broker.publish([("done", "")], username="eve")
    assert eve.next().topic == "done"
    assert alice.messages.empty()


def test_the_rights_that_a_bridge_needs(site):
    rules = re.search(r"```\n(user ringstore\n.*?)```", (ROOT / "docs/bridge.md").read_text(), re.S)
    acl = site.folder / "acl"
    acl.write_text(f"topic readwrite #\n\n{rules[1]}")
    bridge = site.broker(beside=site.bare_broker(f"acl_file {acl}"), username="ringstore")
    bridge.publish(numbered("d1", [7]))
    assert Asker(bridge).values("d1", last=1) == [7]


def test_dynamic_security(site):
    role = json.loads(re.search(r'```json\n(\{"rolename".*?)```', MANUAL, re.S)[1])
    rules = site.folder / "security.json"
    subprocess.run(["mosquitto_ctrl", "dynsec", "init", rules, "alice", "secret"], check=True,
                   capture_output=True)
    settings = json.loads(rules.read_text())
    alice = {**settings["clients"][0], "roles": [{"rolename": role["rolename"]}]}
    public = {"rolename": "public", "acls": [
        {"acltype": "publishClientSend", "topic": "#", "allow": True},
        {"acltype": "subscribePattern", "topic": "$SYS/#", "allow": True}]}
    rules.write_text(json.dumps({
        **settings, "clients": [alice], "roles": [role, public], "anonymousGroup": "all",
        "groups": [{"groupname": "all", "roles": [{"rolename": "public"}]}]}))
    library = glob.glob("/usr/lib/*/mosquitto_dynamic_security.so")[0]
    broker = site.configure(settings=[f"plugin {library}", f"plugin_opt_config_file {rules}"],
                            acl_covers_ringstore="true")
    # That plugin does not free its own settings.
    broker.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    broker.start().publish(numbered("d1", [7]) + numbered("d2", [8]))
    as_alice = ["--broker", broker.url, "-u", "alice", "-P", "secret"]
    assert '"v":7' in ringstore("query", "d1", *as_alice).stdout
    assert "may not read" in ringstore("query", "d2", *as_alice, code=3).stderr
    assert "may not read" in ringstore("query", "d1", "--broker", broker.url, code=3).stderr


HIDING = "topic readwrite #\ntopic read $SYS/#\ntopic deny devices/safe/#\n"


def test_nothing_is_served_where_a_rule_hides_a_device(site):
    acl = site.folder / "acl"
    acl.write_text(HIDING + "\nuser safe\ntopic readwrite #\n")
    broker = site.broker(settings=[f"acl_file {acl}"], live="true")
    broker.wait_for_database("up")
    add_rules(site, [broker], ["high", "--field", "v", "--above", 5])
    guest, asker = broker.subscribe("ringstore/#"), Asker(broker)
    broker.store(numbered("safe", [7]), username="safe")
    broker.wait_for_counter("alerts_fired", 1)
    for device in ("safe", None):
        error = asker.ask(device, latest=True)["error"]
        assert error["code"] == "forbidden" and "acl_covers_ringstore" in error["message"]
        assert list(json.loads(guest.next().payload)) == ["id", "error"]
    assert site.values("safe") == [7] and f"{acl}, line 3 denies a topic" in broker.log
    assert Asker(broker.restart(acl_covers_ringstore="true")).values("safe", last=1) == [7]


def test_a_rule_that_is_added_later_counts_too(site):
    acl = site.folder / "acl"
    acl.write_text("topic readwrite #\ntopic read $SYS/#\ntopic read deny/x\n# topic deny y\n")
    broker = site.broker(settings=[f"acl_file {acl}"])
    broker.store(numbered("safe", [7]))
    asker = Asker(broker)
    assert asker.values("safe", last=1) == [7]
    acl.write_text(HIDING)
    broker.wait_for_log("denies a topic")
    assert asker.ask("safe")["error"]["code"] == "forbidden"


@pytest.mark.parametrize("line", ["acl_file {folder}/acl", "acl_file {folder}/missing",
                                  "auth_plugin {folder}/other.so"])
def test_the_doctor_says_when_nothing_is_served(site, line):
    (site.folder / "acl").write_text("pattern deny devices/%u/#\n")
    site.run("init")
    line = line.format(folder=site.folder)
    assert "plugin_opt_acl_covers_ringstore true" in doctor(site, site.uri, 1, line)
    doctor(site, site.uri, 0, f"plugin_opt_acl_covers_ringstore true\n{line}")
