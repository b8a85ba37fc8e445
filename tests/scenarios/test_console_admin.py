"""Changing things in the console does no harm by accident, and has no dead end."""
import datetime
import signal
import time

import pytest
from selenium.webdriver import Keys

from alerting import wait_for_rules
from site_under_test import timed
from stack.process import wait_for
from web import PASSWORD, Client, Proxy, add_viewer, serving

pytestmark = pytest.mark.unsanitized
TYPES = [{"name": "node", "topic": "farm/{gateway}/{device}", "datatype": {
    "volts": {"type": "number", "scale": 0.001, "unit": "V"}, "temp": "number"}}]


def test_a_prototype_a_place_and_an_owner(site, browse):
    broker, admin = serving(site, TYPES)
    broker.store([("farm/north/n1", {"volts": 3300, "temp": 1})])
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "devices/n1")
    browser.click("Edit")
    prototype = browser.find("[name=datatype]").get_property("value")
    browser.type(datatype=prototype.replace('"temp": "number"',
                                            '"temp": {"type": "number", "unit": "K"}'))
    browser.submit(location="48,14")
    browser.wait_for_text("Write both degrees", "dialog")
    browser.submit(location="48,14 11,58")
    browser.wait_for_text("1 K", ".tiles")
    device = admin.get("devices/n1")
    assert device["datatype"]["volts"]["scale"] == 0.001
    assert device["location"] == {"lat": 48.14, "lon": 11.58}

    browser.click("Users")
    browser.click("Add user")
    browser.submit(id=" alice ", password=PASSWORD, again="correct hoarse")
    browser.wait_for_text("The two passwords differ")
    browser.submit(again=PASSWORD)
    browser.wait_for_dialog_to_close()
    token = admin.request("POST", "users/alice/tokens", {"name": "script"}).json["token"]
    browser.click("1 token", "tbody tr:first-child")
    browser.click("Revoke")
    browser.click("Revoke", "dialog")
    browser.wait_for_text("No tokens")
    Client(admin.port, token).get("me", status=401)
    browser.click("Gateways")
    browser.click("Edit")
    browser.type(owner="alice")
    browser.click("Save")
    browser.wait_for_text("north alice", "tbody")

    broker.publish([("Farm/n2", 1)])
    browser.click("Overview")
    browser.wait_for_text("Farm/n2", "tbody")


def test_history_is_rewritten_and_a_slow_change_cannot_be_left(site, browse):
    broker, admin = serving(site)
    broker.store(timed("a", range(0, 120, 2)) + timed("b", [1]) + timed("..", [1]))
    proxy = Proxy(admin.port)
    browser = browse(proxy.url)
    browser.log_in("root", PASSWORD, "devices/a")
    browser.wait_for_text("before compression Lasts about", "dl")
    browser.click("Delete a stretch")
    browser.type_time("from", datetime.datetime(2023, 11, 14, 23, 13, 30), "dialog")
    browser.type_time("to", datetime.datetime(2023, 11, 14, 23, 15, 10), "dialog")
    browser.click("Preview")
    browser.wait_for_text("keep 10 points, and delete 50 points")
    browser.click("Delete", "dialog")
    browser.wait_for_text("10 points", ".caption")
    browser.click("Rename")
    browser.submit(id="b")
    browser.wait_for_text("This id is taken", "dialog")
    browser.submit(id="c")
    browser.wait_for_text("It would move 10 points")
    browser.click("Rename", "dialog")
    browser.wait_for_texts(["c"], "h1")
    browser.click("Merge")
    browser.submit(id="b")
    browser.wait_for_text("keep 11 points, and delete nothing")
    browser.click("Merge", "dialog")
    browser.wait_for_text("11 points", ".caption")
    assert site.values("b") == [0, 1, 2, 4, 6, 8, 110, 112, 114, 116, 118]

    browser.click("Devices")
    browser.click("..")
    browser.click("Remove")
    browser.click("Remove", "dialog")
    browser.wait_for_text("It would delete 1 point")
    proxy.is_open.clear()
    browser.click("Remove", "dialog")
    browser.click("Cancel")
    for _ in range(2):
        browser.driver.switch_to.active_element.send_keys(Keys.ESCAPE)
        browser.find("dialog[open]")
    proxy.is_open.set()
    browser.wait_for_texts(["b"], "tbody a")


def test_an_alert_is_previewed_saved_and_seen(site, browse):
    broker, admin = serving(site)
    now = int(time.time())
    broker.store(("devices/freezer/data", {"ts": now - 60 + at, "temp": temp})
                 for at, temp in enumerate([-20, -3, -20]))
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "alerts")
    browser.click("Add alert")
    browser.type(id="thawing", scope="device", name="freezer", field="temp", limit="-15,5")
    browser.click("Preview")
    browser.wait_for_text("it would have made 2 changes")
    browser.click("Add", "dialog")
    browser.wait_for_text("thawing device freezer temp is above -15.5", "tbody")
    wait_for_rules(site, [broker])
    broker.publish([("devices/freezer/data", {"temp": 4})])
    browser.wait_until(lambda: browser.text().count("thawing freezer firing") == 2)
    browser.click("Edit")
    browser.submit(limit="5")
    browser.wait_for_text("thawing freezer resolved")
    browser.wait_for_text("Nothing is firing")


def test_the_form_of_an_alert_has_every_kind_of_rule_and_receiver(site, browse):
    _, admin = serving(site)
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "alerts")
    hook = "http://127.0.0.1:1/hook"
    for typed, stored in [
            ({"test": "inside", "centre": "48, 11", "radius": "50", "repeat": "4h", "webhook": hook,
              "service": "ntfy"},
             {"inside": {"lat": 48, "lon": 11, "radius": 50}, "repeat": 14400000,
              "service": "ntfy"}),
            ({"test": "problem", "problem": "database-down", "webhook": hook, "body": "{{text}}"},
             {"problem": "database-down", "body": "{{text}}"}),
            ({"field": "a,b*", "limit": "1", "webhook": "smtp://127.0.0.1:1",
              "mail_to": "ann@example.org, bo@example.org"},
             {"field": ["a", "b*"], "mail_to": ["ann@example.org", "bo@example.org"]})]:
        name = typed.get("test", "mail")
        browser.click("Add alert")
        browser.type(id=name, **typed)
        browser.click("Add", "dialog")
        browser.wait_for_dialog_to_close()
        assert site.db.alerts.find_one({"_id": name}).items() >= stored.items()


def test_what_has_changed_behind_the_page_is_said(mongod, site_on, browse):
    site = site_on(mongod.uri)
    broker, admin = serving(site, TYPES)
    broker.store([("farm/north/n1", {"temp": 1}), ("farm/north/n2", {"temp": 1})])
    add_viewer(admin, "alice", "north")
    admin.request("PATCH", "users/alice", {"role": "admin"})
    browser = browse(admin.url)
    browser.log_in("alice", PASSWORD, "devices/n1")
    browser.click("Edit")
    # As a login in another tab does it.
    name, value = Client(admin.port).log_in("alice").headers["Set-Cookie"].split(";")[0].split("=")
    browser.driver.add_cookie({**browser.driver.get_cookie(name), "value": value})
    browser.submit(name="Shed")
    browser.wait_for_text("Shed", "h1")

    admin.request("PATCH", "users/alice", {"role": "viewer"})
    browser.wait_for_text("Your role is now viewer")
    browser.wait_for_text("Shed", "h1")
    admin.request("DELETE", "devices/n1", confirm="true")
    browser.wait_for_text("It has been removed or renamed, or is no longer yours to see")
    admin.request("PATCH", "users/alice", {"password": "another one"})
    browser.wait_for_text("Your session has ended")

    browser.submit(user="root", password=PASSWORD)
    browser.click("Devices")
    browser.wait_for_texts(["n2"], "tbody a")
    mongod.process.send_signal(signal.SIGSTOP)
    browser.wait_for_text("MongoDB does not answer")
    assert "127.0.0.1" not in browser.text()
    mongod.process.send_signal(signal.SIGCONT)
    wait_for(lambda: browser.texts("tbody a") == ["n2"], "the list to come back by itself")
