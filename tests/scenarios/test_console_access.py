"""Every page meets WCAG AA as far as axe-core can tell, in both themes and on a phone."""
import time

import pytest

from alerting import wait_for_rules
from journeys import Journey
from stack.process import ROOT, wait_for
from web import PASSWORD, serving

pytestmark = pytest.mark.unsanitized
AXE = ROOT / "console/node_modules/axe-core/axe.min.js"
PAGES = {"overview": "MongoDB", "boards": "Farm", "boards/Farm": "in all", "devices": "old",
         "devices/van": "18 km", "map": "in view", "compare?device=van&field=kwh": "Greatest",
         "alerts": "firing", "gateways": "north", "users": "root", "operations": "add board",
         "account": "Revoke"}
PANELS = [{"kind": kind, "field": "on" if kind == "timeline" else "kwh"}
          for kind in ("tiles", "chart", "bars", "timeline", "map", "firing")]


def violations(browser):
    browser.driver.execute_script(f"if (!window.axe) {{ {AXE.read_text()} }}")
    return browser.driver.execute_async_script("""
        axe.run({runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]}).then(({violations}) =>
          arguments[0](violations.flatMap(({id, nodes}) => nodes.map(({html}) => [id, html]))));""")


@pytest.mark.parametrize("theme, width", [("light", 1280), ("dark", 390)])
def test_no_page_breaks_a_rule(site, browse, theme, width):
    broker, admin = serving(site, [{"name": "farm", "topic": "farm/{gateway}/{device}"}])
    admin.request("POST", "alerts", {"id": "much", "field": "kwh", "above": 1})
    admin.request("POST", "boards", {"id": "Farm", "range": "1h", "panels": PANELS})
    wait_for_rules(site, [broker])
    way = Journey(1, time.time() - 3000, 60).rest(600).move(1800, 10).rest(600)
    broker.store([("farm/north/van", {**fix, "kwh": at, "on": at % 9 > 3})
                  for at, fix in enumerate(way.fixes)] + [("farm/north/old", {"ts": 1e9, "v": 1})])
    wait_for(lambda: site.db.devices.find_one({"position": {"$ne": None}}), "a position")
    browser = browse(admin.url)
    browser.driver.set_window_size(width, 1000)
    browser.open()
    browser.driver.execute_script("localStorage.theme = arguments[0]", theme)
    browser.log_in("root", PASSWORD)
    found = {}
    for page, text in PAGES.items():
        browser.open(page)
        browser.wait_for_text(text, "main")
        browser.wait_until(lambda: "Loading…" not in browser.text())
        # While it reloads, a table fades.
        browser.driver.execute_script(
            "document.styleSheets[0].insertRule('.charts, .scroll { opacity: 1 !important }')")
        found[page] = violations(browser)
        assert browser.driver.execute_script(
            "return document.documentElement.scrollWidth <= innerWidth"), page
    assert not {page: broken for page, broken in found.items() if broken}
