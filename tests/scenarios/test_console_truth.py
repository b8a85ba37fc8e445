"""The console gives no wrong figure, hides no data, and changes only what was meant."""
import csv
import datetime
import time

import pytest
from selenium.webdriver import Keys

from alerting import wait_for_rules
from journeys import Journey
from site_under_test import timed
from stack.process import wait_for
from web import PASSWORD, serving

pytestmark = pytest.mark.unsanitized
TYPES = [{"name": "home", "topic": "home/{device}", "datatype": {
    "kwh": {"type": "number", "kind": "counter", "unit": "kWh"},
    "volts": {"type": "number", "scale": 0.001}, "temp": "number"}},
    {"name": "brief", "topic": "brief/{device}", "datafifo": {"m": 10, "n": 2},
     "datatype": {"kwh": {"type": "number", "kind": "counter", "unit": "kWh"}},
     "rollups": [{"every": "1h", "keep": "100y"}]}]
NEW_YEAR = 1672527600  # 2023, in the browser's zone
HOUR = 3600


@pytest.fixture
def console(site, browse):
    broker, admin = serving(site, TYPES)
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD)
    return broker, admin, browser


def readings(topic, step, count):
    return [(topic, {"ts": NEW_YEAR + step * at, "kwh": at}) for at in range(count)]


def read_out(browser, *keys):
    browser.wait_until(lambda: browser.find(".chart [role=img]").send_keys(*keys) or True)


def test_months_steps_and_cut_bars(console):
    broker, _, browser = console
    broker.store(readings("home/meter", 6 * HOUR, 1500) + readings("brief/old", 600, 600))
    browser.open("devices/meter?from=2022-12-31T23:00Z&to=2023-01-31T23:00Z")
    browser.wait_for_text("rise in each day, 124 kWh in all", "figcaption")
    browser.open("devices/meter?from=2023-01-15T23:00Z&to=2023-12-31T23:00Z")
    browser.wait_for_text("rise in each month", "figcaption")
    read_out(browser, Keys.HOME)
    browser.wait_for_text("from Jan 16, 2023, 12:00:00 AM to Feb 1, 2023, 12:00:00 AM only")
    read_out(browser, Keys.RIGHT)
    browser.wait_for_text("Rose by 112 kWh in the month from Feb 1", ".readout")

    browser.type(".range", step="year")
    browser.wait_for_text("rise in each year", "figcaption")
    browser.click("Export")
    browser.type(every="1mo")
    browser.click("Download")
    rows = list(csv.DictReader(browser.download("meter.csv").decode().splitlines()))
    assert len(rows) == 12 and float(rows[1]["kwh.increase"]) == 112
    browser.click("Export")
    browser.type(format="gpx")
    browser.click("Download")
    browser.wait_for_text("There are no positions", "dialog")
    browser.click("Cancel")
    browser.click("Last year")
    browser.wait_for_text(f"to Jan 1, {datetime.date.today().year}, 12:00:00 AM (fixed)")

    browser.open("devices/old?from=2023-01-01T05:10Z&to=2023-01-01T05:30Z")
    browser.wait_for_text("rise in each 1 h, 6 kWh in all", "figcaption")
    assert "6:00:00 AM to Jan 1, 2023, 7:00:00 AM" in browser.text(".caption")


def test_durations_digits_and_points_after_a_pause(console):
    broker, _, browser = console
    opened = int(time.time()) - 36 * HOUR
    broker.store([("home/door", {"ts": opened - 89 * 60, "open": False}),
                  ("home/door", {"ts": opened, "open": True}),
                  ("home/door", {"ts": opened + 600, "open": True}),
                  ("home/big", {"n": 2 ** 53 + 1}),
                  ("home/batch", [{"ts": NEW_YEAR, "v": v} for v in range(20)]),
                  ("home/batch", {"v": 20})])
    browser.open("devices/door")
    browser.wait_for_text("true 1 day 12 h false 1 h 29 min", ".legend")
    browser.open("devices/big")
    browser.wait_for_text("9,007,199,254,740,993", ".tiles")
    browser.wait_for_text("n 9007199254740993", ".pairs")
    browser.open("devices/batch")
    browser.wait_for_texts([f"v {v}" for v in range(20, 5, -1)], ".pairs")
    browser.click("Older")
    browser.wait_for_texts([f"v {v}" for v in range(5, -1, -1)], ".pairs")
    browser.open("compare?device=batch&device=big&field=V")
    browser.wait_for_text('It has no field "V", but v.')


def test_packed_pages_and_a_session_that_is_over(site, browse):
    broker, admin = serving(site, [{"name": "packed", "topic": "devices/{device}/data",
                                    "page_encoding": "packed", "datafifo": {"m": 10, "n": 20}}])
    broker.store(timed("d", range(100)))
    wait_for(lambda: any("packed" in page for page in site.pages("d")), "a packed page")
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "devices/d")
    browser.click("Older")
    browser.wait_for_texts([f"v {v}" for v in range(84, 69, -1)], ".pairs")
    browser.driver.delete_all_cookies()
    browser.wait_for_text("Your session has ended")
    browser.submit(user="root", password=PASSWORD)
    browser.wait_for_text("100 points", ".caption")


def test_a_long_track_shows_trips_and_visits(console):
    broker, _, browser = console
    way = Journey(1, NEW_YEAR, 5).rest(3 * HOUR).move(1800, 10).rest(3 * HOUR)
    broker.store(("home/van", fix) for fix in way.fixes)
    browser.open("devices/van")
    browser.wait_for_text("Each dot is the mean position")
    browser.wait_for_text("18 km", "tbody")
    browser.click("Visits to the middle of the map")
    browser.wait_for_text("1 visit within 100 m")


def test_a_plan_comes_first_and_follows_the_form(console, site):
    broker, _, browser = console
    # The clocks go back at 3:00 on this day, so it has 25 hours.
    day = datetime.datetime(2023, 10, 29)
    broker.store(("home/d", {"ts": 1698530400 + HOUR * at, "v": at}) for at in range(-2, 28))
    browser.open("devices/d")
    browser.click("Resize")
    browser.submit(m="10", n="100")
    browser.wait_for_text("It would keep 30 points")
    browser.type(n="2")
    browser.wait_for_text("It would keep 20 points")
    browser.click("Cancel")
    browser.click("Delete a stretch")
    browser.type_time("from", day, "dialog")
    browser.type_time("to", day + datetime.timedelta(1), "dialog")
    browser.submit(field="w")
    browser.wait_for_text("Nothing matches", "dialog")
    browser.submit(field="")
    browser.wait_for_text("keep 5 points, and delete 25 points")
    assert len(site.values("d")) == 30
    browser.click("Delete", "dialog")
    browser.wait_for_text("5 points", ".caption")
    assert site.values("d") == [-2, -1, 25, 26, 27]
    browser.click("Operations")
    browser.wait_for_text("delete device d", "tbody")
    browser.wait_for_text("running", "tbody")


def test_two_admins_keep_each_others_changes(console, site):
    broker, admin, browser = console
    broker.store([("home/n1", {"temp": 1})])
    browser.open("devices/n1")
    browser.click("Edit")
    mine = browser.find("[name=datatype]").get_property("value").replace('"kWh"', '"Wh"')
    theirs = {**TYPES[0]["datatype"], "temp": {"type": "number", "unit": "K"}}
    admin.request("PATCH", "devices/n1", {"datatype": theirs, "tags": {"use": "fish"}})
    browser.type(datatype=mine, tags="floor = 2")
    browser.submit(name="Cellar")
    browser.wait_for_text("Someone else has changed it", "dialog")
    browser.click("Save")
    browser.wait_for_dialog_to_close()
    device = admin.get("devices/n1")
    assert [device["datatype"][name]["unit"] for name in ("kwh", "temp")] == ["Wh", "K"]
    assert device["tags"] == {"use": "fish", "floor": "2"}
    browser.open("devices?tags=floor=2")
    browser.wait_for_texts(["Cellar"], "tbody a")

    browser.click("Alerts")
    browser.click("Add alert")
    browser.submit(id="hot", scope="device", name="Cellar", field="temp",
                   webhook="http://ann:secret@127.0.0.1:1/a", limit="1,000")
    browser.wait_for_text("Write 1,000 as 1000 or as 1.000", "dialog")
    browser.submit(limit="hot")
    browser.wait_for_text('"Value"', "dialog .problem")
    browser.submit(limit="1000")
    browser.wait_for_text("hot device n1 temp is above 1,000", "tbody")
    browser.click("Edit")
    admin.request("PATCH", "alerts/hot", {"above": 900})
    shown = browser.find("[name=webhook]").get_property("value")
    browser.submit(description="Too hot")
    browser.wait_for_text("Someone else has changed it", "dialog")
    browser.submit(webhook=shown + "b")
    browser.wait_for_text("in full", "dialog")
    browser.submit(webhook=shown)
    browser.wait_for_text("Too hot device n1 temp is above 900", "tbody")
    assert "ann:secret" in site.db.alerts.find_one()["webhook"]

    admin.request("POST", "alerts", {"id": "away", "outside": {"lat": 0, "lon": 1, "radius": 9}})
    wait_for_rules(site, [broker])
    broker.publish([("home/n1", {"lat": 0.1, "lon": 1})])
    browser.wait_for_text("11.1 km", "tbody")

    browser.click("Users")
    browser.click("Add user")
    browser.submit(id="bo", password=" " * 8, again=" " * 8)
    browser.wait_for_text("more than spaces", "dialog")
