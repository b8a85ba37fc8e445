"""The console under a keyboard, a finger, the Back button and a printer."""
import datetime
import itertools
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from alerting import wait_for_rules
from mishaps import befall
from stack.process import wait_for
from web import PASSWORD, quote, serving

pytestmark = pytest.mark.unsanitized
TYPES = [{"name": "home", "topic": "home/{device}"}]


def tab_to(browser, label):
    for _ in range(80):
        if label in browser.driver.execute_script(
                "const e = document.activeElement; return [e.innerText, e.ariaLabel, e.name]"):
            return
        press(browser, Keys.TAB)
    raise AssertionError(f"the Tab key does not reach {label}")


def press(browser, *keys):
    ActionChains(browser.driver).send_keys(*keys).perform()


def test_tokens_by_keyboard_and_a_session_that_expires(site, browse):
    broker, admin = serving(site, TYPES)
    mishaps = befall(broker)
    broker.restart().wait_for_database("up")
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "account")
    for name in ("a.b", "..", "c/d ü"):
        browser.wait_for_text("Revoke")
        tab_to(browser, "New token")
        press(browser, Keys.ENTER)
        browser.find("dialog [name=name]")
        press(browser, name, Keys.ENTER)
        browser.find(".secret")
        tab_to(browser, "Copy")
        press(browser, Keys.ENTER)
        browser.wait_for_text("Copied", "dialog")
        press(browser, Keys.ESCAPE)
        browser.wait_for_dialog_to_close()
        browser.wait_for_text(name, "tbody")
        browser.click("Revoke", "tbody tr:last-child")
        browser.wait_for_text(f"Revoke {name}?")
        tab_to(browser, "Revoke")
        press(browser, Keys.ENTER)
        browser.wait_until(lambda: len(browser.all("tbody tr")) == 1)
        admin.request("DELETE", f"users/root/tokens/+{quote(name)}", status=404)
    browser.open("overview")
    mishaps.http_shift_s = 8 * 24 * 3600
    browser.wait_for_text("Your session has ended")


def test_touch_back_groups_markers_paging_and_print(site, browse):
    broker, admin = serving(site, TYPES)
    admin.request("POST", "alerts", {"id": "open", "field": "on", "equals": True})
    admin.request("POST", "boards", {"id": "b", "panels": [{"kind": "timeline", "field": "on"}]})
    wait_for_rules(site, [broker])
    now = int(time.time())
    broker.store([(f"home/d{at:02}", {"ts": now - 200 + step, "on": step > 0, "v": at,
                                      "lat": 48 + at % 7 / 900, "lon": 11 + at % 11 / 600})
                  for step in (0, 100) for at in range(60)]
                 + [("home/far", {"lat": 48.03, "lon": 11.05}),
                    ("home/d00", {"ts": now - 3 * 86400, "v": -10})])
    broker.publish([("typo/here", 1)] + [(f"stray/{at}", 1) for at in range(40)])
    for at in range(4):
        admin.request("PATCH", f"devices/d0{at}", {"tags": {"floor": str(9 + at // 2)}})
    wait_for(lambda: site.db.devices.count_documents({"position": {"$ne": None}}) == 61, "places")
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "overview")
    browser.wait_until(lambda: browser.texts(".card:last-child td code")[:1] == ["typo/here"])
    browser.type("main", topic="TYPO")
    browser.wait_for_texts(["typo/here"], ".card:last-child td code")

    browser.open("compare?field=v")
    browser.type(group="floor")
    browser.wait_for_texts(["floor 9 0 0.5 1", "floor 10 2 2.5 3"], "tbody tr")
    browser.click("All")
    browser.wait_for_text("floor 9 -10 ", "tbody")
    steps = browser.driver.execute_script("return history.length")
    browser.type_time("from", datetime.datetime(2023, 5, 6, 7, 8, 9))
    browser.wait_until(lambda: "from=2023-05-06T05" in browser.driver.current_url)
    assert browser.driver.execute_script("return history.length") <= steps + 1

    browser.open("alerts")
    browser.wait_until(lambda: len(browser.all("tbody tr")) == 1 + 50 + 50)
    wait_for(lambda: len(admin.get("firing")["firing"]) == 60, "all to fire")
    browser.click("Next")
    browser.wait_until(lambda: len(browser.all("tbody tr")) == 1 + 10 + 50)

    admin.request("POST", "alerts", {"id": "high", "tags": {"floor": "9"}, "silent": "1d"})
    browser.wait_for_text("high all with floor=9")
    browser.click("Edit")
    browser.type(tags="floor=10")
    browser.click("Save")
    browser.wait_for_text("high all with floor=10")

    browser.open("map")
    browser.wait_for_text("61 devices in view")
    browser.wait_until(lambda: len(browser.all(".heap")) > 1)
    boxes = browser.driver.execute_script(
        "return [...document.querySelectorAll('.heap')].map(e => e.getBoundingClientRect())")
    assert not [(a, b) for a, b in itertools.combinations(boxes, 2)
                if abs(a["x"] - b["x"]) < 24 and abs(a["y"] - b["y"]) < 16]

    browser.open("boards/b?range=15m")
    browser.wait_until(lambda: len(browser.all(".strip")) == 8)
    browser.point_at(".strip i:last-child", "touch").click().perform()
    browser.wait_for_text("true: ", ".readout")
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert "d07" in browser.text() and "Edit" not in browser.text()
