"""The main paths through the console, against the whole stack."""
import csv

import pytest
from selenium.webdriver import Keys

from browser import GECKODRIVER
from pictures import CAMERA, jpeg
from stack.process import wait_for
from web import PASSWORD, add_viewer, quote, serving

pytestmark = pytest.mark.unsanitized
TYPES = [CAMERA, {"name": "farm", "topic": "farm/{gateway}/{device...}",
                  "datatype": {"temp": {"type": "number", "unit": "°C", "max": 9000}}}]
HTML = '<img src=x onerror="document.title=1"></b>'


@pytest.mark.parametrize("kind", ["Browser", pytest.param("Firefox", marks=pytest.mark.skipif(
    not GECKODRIVER.exists(), reason="it needs geckodriver"))])
def test_an_admin_watches_zooms_exports_and_edits(site, browse, kind):
    broker, admin = serving(site, TYPES)
    browser = browse(admin.url, kind)
    browser.open()
    browser.submit(user="root", password="a wrong one")
    browser.wait_for_text("The user or the password is wrong")
    browser.submit(password=PASSWORD)
    browser.wait_for_text("No message has arrived")
    broker.store([("farm/north/w1", {"ts": 1700000000 + 60 * v, "temp": v, "lat": 50, "lon": 8})
                  for v in range(5000)] + [("farm/north/w1", {"temp": 9001}), ("cam/c", jpeg(1))])
    browser.wait_for_text('{"temp": 9001}', ".rejects")

    browser.click("Devices")
    browser.find("[type=search]").send_keys("W1")
    browser.wait_for_texts(["w1"], "tbody a")
    browser.wait_until(lambda: browser.find("tbody a").send_keys(Keys.ENTER) or True)
    browser.wait_for_text("15,000 numbers, as the mean and range of each 10 min")
    browser.wait_for_text("page 25, index 0", ".ring")
    browser.wait_for_text("Updates live")
    broker.publish([("farm/north/w1", {"ts": 1700300000, "temp": 21.5})])
    browser.wait_for_text("21.5 °C", ".tiles")

    browser.drag(".u-over", 100)
    browser.wait_for_text("points", ".caption")
    count = int(browser.text(".caption").split()[-2].replace(",", ""))
    assert 0 < count < 2000
    browser.click("Export")
    browser.click("Download")
    assert len(list(csv.DictReader(browser.download("w1.csv").decode().splitlines()))) == count

    browser.click("Edit")
    browser.submit(name="Orchard")
    browser.wait_for_text("Orchard", "h1")
    browser.click("Edit")
    admin.request("PATCH", "devices/w1", {"place": "Hill"})
    browser.submit(name="Too late")
    browser.wait_for_text("Someone else has changed it", "dialog")
    assert admin.get("devices/w1")["name"] == "Orchard"
    browser.click("Save")
    browser.wait_for_text("Too late", "h1")
    assert admin.get("devices/w1")["place"] == "Hill"

    browser.open("devices/c")
    wait_for(lambda: browser.find(".gallery img").get_property("naturalWidth") == 16, "a picture")
    browser.click("Map")
    browser.wait_for_text("1 device in view")
    assert all(url.startswith(browser.url) for url in browser.driver.execute_script(
        "return performance.getEntriesByType('resource').map(entry => entry.name)"))
    browser.click("Log out")
    browser.find("[name=password]")


def test_a_viewer_is_refused_and_html_stays_text(site, browse):
    broker, admin = serving(site, TYPES)
    browser = browse(admin.url)
    broker.store([(f"farm/north/{HTML}", {HTML: 1, "note": HTML, "lat": 1, "lon": 1}),
                  (f"farm/north/{HTML}", HTML), ("farm/south/theirs", {"temp": 77})])
    add_viewer(admin, "alice", "north")
    browser.log_in("alice", PASSWORD, "devices/theirs")
    browser.wait_for_text("not yours to see")
    assert "77" not in browser.text() and "Users" not in browser.text("nav")
    wait_for(lambda: admin.get(f"devices/{quote(HTML)}")["position"], "its position")
    for page, place in (("", ".tiles"), ("overview", ".rejects"), ("devices", "table"),
                        ("map", ".facts"),
                        (f"compare?device={quote(HTML)}&field={quote(HTML)}", "table"),
                        (f"devices/{quote(HTML)}", "figcaption")):
        browser.open(page)
        browser.wait_for_text(HTML, place)
        assert not browser.all("main img") and "theirs" not in browser.text()
    assert browser.text("h1") == HTML and "Edit" not in browser.text()
