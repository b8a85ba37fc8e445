"""The console shows each kind of device as it is."""
import csv
import datetime
import re
import time

import pytest
from selenium.webdriver import ActionChains

from pictures import CAMERA, jpeg, text_of
from stack.process import wait_for
from web import PASSWORD, serving

pytestmark = pytest.mark.unsanitized
TYPES = [CAMERA, {"name": "home", "topic": "home/{device}", "datatype": {
    "kwh": {"type": "number", "kind": "counter", "unit": "kWh"}, "image": "media"}},
    {"name": "brief", "topic": "brief/{device}", "datafifo": {"m": 10, "n": 2},
     "rollups": [{"every": "1h", "keep": "100y"}]}]
MIDNIGHT = 1700002800  # of 15 November 2023, in the browser's zone


@pytest.fixture
def console(site, browse):
    broker, admin = serving(site, TYPES)
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD)
    return broker, browser


def series(device, step, points):
    return [(device, {"ts": MIDNIGHT + step * at, **fields}) for at, fields in enumerate(points)]


def test_states_counters_and_exact_figures(console):
    broker, browser = console
    broker.store(series("home/door", 60, [{"open": at % 4 == 1, "mode": "away"}
                                          for at in range(4200)])
                 + series("home/meter", 3600, [{"kwh": kwh} for kwh in (100, 103, 110, 2, 5)])
                 + series("home/air", 1, [{"pa": 101325}, {"pa": 101326}, {"pa": 101327},
                                          {"large": 123456789012.5}])
                 + [("home/wide", {f"f{at:02}": at for at in range(60)})])
    browser.open("devices/door?from=2023-11-14T23:00Z&to=2023-11-14T23:08Z")
    browser.wait_for_texts(["false 6 min true 2 min", "away 8 min"], ".legend")
    browser.wait_for_text("since Nov 15, 2023, 12:00:00 AM", ".tiles")
    browser.wait_for_text("Nov 15, 2023, 12:05:00 AM open true mode away", "tbody")
    browser.click("All")
    browser.wait_for_text("Nov 17, 2023, 9:59:00 PM", ".caption")
    browser.click("Export")
    browser.wait_for_text("Nov 15, 2023, 12:00:00 AM to Nov 17, 2023, 9:59:00 PM", "dialog")
    browser.click("Download")
    assert len(list(csv.DictReader(browser.download("door.csv").decode().splitlines()))) == 4200

    browser.open("devices/meter")
    browser.wait_for_text("15 kWh in all", "figcaption")
    browser.open("devices/air")
    browser.wait_for_text("pa Values Rise States 101,325 101,326 101,327 3", "tbody")
    assert "4 points" in browser.text(".caption") and "123,456,789,012.5" in browser.text(".tiles")
    assert all(tile.get_property("scrollWidth") <= tile.get_property("clientWidth")
               for tile in browser.all(".tile .value"))
    browser.open("devices/wide")
    browser.click("Show all 60 fields")
    browser.click("List all 60 fields")
    browser.wait_for_text("f59", ".tiles")
    browser.wait_for_text("f59", ".choice")


def test_ranges_are_typed_kept_and_reach_into_rollups(console, site):
    broker, browser = console
    broker.store(series("brief/b", 600, [{"v": at, "w": 1} for at in range(600)]))
    browser.open("devices/b")
    browser.wait_for_text("Nov 15, 2023, 12:00:00 AM to Nov 19, 2023, 3:50:00 AM · 1,200 numbers")
    assert len(site.rows("b")) == 20
    browser.point_at(".u-over").perform()
    browser.wait_until(lambda: re.match(r"Mean [\d.]+ of 6 values", browser.text(".readout")))

    browser.type_time("to", datetime.datetime(2023, 11, 15, 3))
    browser.wait_for_text("3:00:00 AM (fixed)", ".caption")
    browser.wait_until(lambda: browser.all(".choice input")[1].click() or True)
    browser.wait_for_texts(["v"], "figcaption")
    browser.driver.refresh()
    browser.wait_for_text("Nov 15, 2023, 12:00:00 AM to Nov 15, 2023, 3:00:00 AM (fixed)")
    assert browser.texts("figcaption") == ["v"]
    browser.click("24 h")
    browser.wait_for_text("0 points", ".caption")
    browser.driver.back()
    browser.wait_for_text("3:00:00 AM (fixed)", ".caption")

    browser.open("devices/b?from=2023-11-19T02:00Z&to=2023-11-19T04:00Z")
    browser.wait_for_text("6 points", ".caption")
    browser.wait_for_text("Updates live")
    broker.publish([("brief/b", {"ts": MIDNIGHT + 600 * 600, "v": 600})])
    browser.wait_for_text("7 points", ".caption")
    browser.drag(".u-over", -150, "touch")
    browser.wait_until(lambda: "7 points" not in browser.text(".caption"))


def test_lines_break_at_outages_and_tracks_cross_the_date_line(console):
    broker, browser = console
    drawn = browser.driver.execute_async_script("""
        const times = [0, 60, 120, 180, 7200, 7260].map((s) => s * 1000);
        const tallies = times.map(() => ({count: 1, min: 5, max: 5, sum: 5}));
        import("./parts/lines.js").then(({lineOf}) => arguments[0](lineOf(
          {from: 0, to: 8e6, every: 0, fields: new Map([["v", {times, tallies}]])}, "v", "", 0)
          .lines[0]));""")
    assert drawn == [5, 5, 5, 5, None, 5, 5]

    broker.store(series("home/ship", 3600, [{"lat": 0, "lon": lon}
                                            for lon in (179.8, 179.9, -179.9, -179.8)]))
    browser.open("devices/ship")
    browser.wait_for_text("180°", ".degrees")
    assert float(browser.text(".leaflet-control-scale-line").split()[0]) < 20
    browser.point_at(".map").click().perform()
    browser.click("Earlier")
    browser.wait_for_text("2 points", ".caption")
    browser.wait_for_text("179.86°", ".degrees")


def test_pictures_follow_the_range_and_save_under_a_name(console):
    broker, browser = console
    broker.store(series("home/nest", 60, [{"image": text_of(jpeg(at))} for at in range(30)]))
    browser.open("devices/nest")
    browser.wait_for_text("12:29:00 AM", ".gallery")
    ActionChains(browser.driver).double_click(
        browser.find(".card:has(.gallery) .segments button:last-child")).perform()
    browser.wait_until(lambda: "12:29:00" not in browser.text(".gallery"))
    pages = 1 + ("12:05:00" in browser.text(".gallery"))
    for _ in range(pages):
        browser.click("Newer", ".card:has(.gallery)")
    browser.wait_for_text("12:29:00 AM", ".gallery")

    browser.open("devices/nest?from=2023-11-14T23:03Z&to=2023-11-14T23:04:01Z")
    browser.wait_for_texts(["Nov 15, 2023, 12:04:00 AM", "Nov 15, 2023, 12:03:00 AM"],
                           ".gallery figcaption span")
    browser.find(".gallery figcaption a").click()
    assert browser.download("nest-2023-11-15T00_04_00.jpg") == jpeg(4)


def test_lists_compare_and_the_map(console, site):
    broker, browser = console
    now = int(time.time())
    broker.store([(f"home/d{at:02}", {"ts": now - at, "v": at * 7 % 60, "lat": 48, "lon": 11})
                  for at in range(60)]
                 + [("home/lost", {"ts": now - 56 * 86400, "lat": -30, "lon": -70})])
    wait_for(lambda: site.db.devices.count_documents({"position": {"$ne": None}}) == 61, "places")
    browser.open("devices")
    browser.click("Next")
    browser.wait_for_text("lost silent home 56 days ago", "tbody")
    browser.driver.refresh()
    browser.wait_for_text("Page 2")
    browser.type(".filters", last="silent 30d")
    browser.wait_for_texts(["lost"], "tbody a")
    browser.type(".filters", last="", field="v")
    browser.click("v", "thead")
    browser.wait_until(lambda: browser.texts("td.number")[:3] == ["59", "58", "57"])
    broker.publish([("home/d03", {"v": 1000})])
    browser.wait_until(lambda: browser.texts("td.number")[0] == "1,000")

    browser.click("Compare on a chart")
    browser.wait_for_text("d03 21 510.5 1,000", "tbody")
    browser.click("Leave out d03")
    browser.wait_until(lambda: len(browser.all("tbody tr")) == 7)

    browser.click("Map")
    browser.wait_for_text("61 devices in view")
    browser.wait_until(lambda: browser.find(".heap").click() or True)
    browser.wait_until(lambda: len(browser.all(".heap-list a")) == 60)
    browser.type("main", search="lost")
    browser.wait_for_text("1 device in view")
    browser.open("devices/d01")
    browser.click("Show it")
    browser.wait_for_text("60 devices in view")
    browser.point_at(".map").perform()
    browser.click("Zoom out")
    browser.wait_until(lambda: "view=" in browser.driver.current_url)
    scale = browser.text(".leaflet-control-scale-line")
    browser.driver.refresh()
    browser.wait_for_texts([scale], ".leaflet-control-scale-line")
