"""Boards: made by an admin, and seen by viewers under their own rights."""
import time

import pytest

from alerting import wait_for_rules
from stack.process import wait_for
from web import PASSWORD, Client, add_viewer, serving

TYPES = [{"name": "farm", "topic": "farm/{gateway}/{device}"}]
GATEWAYS = {"a1": "north", "a2": "north", "secret": "south"}


@pytest.fixture
def farm(site):
    broker, admin = serving(site, TYPES)
    now = int(time.time())
    broker.store((f"farm/{gateway}/{device}",
                  {"ts": now - 600 + 60 * at, "kwh": at * scale, "temp": 10 * scale, "on": at > 4,
                   "lat": 48, "lon": 11})
                 for scale, (device, gateway) in enumerate(GATEWAYS.items(), 1) for at in range(10))
    for floor, device in enumerate(GATEWAYS):
        admin.request("PATCH", f"devices/{device}", {"tags": {"floor": str(floor % 2)}})
    add_viewer(admin, "alice", "north")
    return broker, admin


def test_a_viewer_learns_nothing_of_others_from_a_board(farm):
    _, admin = farm
    alice = Client(admin.port)
    alice.log_in("alice")
    board = {"viewers": ["alice", "bob"], "devices": ["a1", "secret"], "panels": [{"kind": "map"}]}
    admin.request("POST", "boards", {"id": "ours", **board})
    admin.request("POST", "boards", {"id": "theirs", "viewers": ["bob"]})
    assert admin.get("boards/ours").items() >= board.items()
    seen = alice.get("boards/ours")
    assert alice.get("boards")["boards"] == [seen]
    assert seen["devices"] == ["a1"] and "viewers" not in seen
    admin.request("PATCH", "devices/secret", {"tags": {"floor": "vault", "client": "acme"}})
    admin.request("PATCH", "boards/ours", {"tags": "floor=0,floor=vault,client=", "panels": [
        {"kind": "map", "tags": "client=acme"}, {"kind": "chart", "group_by": "client"}]})
    seen = alice.get("boards/ours")
    assert (seen["tags"], seen["panels"]) == ('"floor=0"', [{"kind": "chart"}])
    admin.request("PATCH", "boards/ours", {"tags": "floor=vault"})
    assert alice.get("boards/ours").items() >= {"tags": None, "devices": []}.items()
    alice.get("boards/theirs", status=404)
    alice.request("PATCH", "boards/ours", {"name": "Mine"}, status=403)
    for wrong in ({"panels": [{"kind": "pie"}]}, {"panels": [{"kind": "map", "$x": "y"}]},
                  {"panels": [7]}, {"panels": [{"kind": "map"}] * 49}, {"devices": "a1"},
                  {"viewers": [{}]}, {"range": "2h"}):
        admin.request("PATCH", "boards/ours", wrong, status=400)
    admin.request("DELETE", "boards/ours")
    assert alice.get("boards")["boards"] == []
    admin.request("POST", "users", {"id": "bob", "password": PASSWORD})
    admin.request("DELETE", "users/bob")
    assert admin.get("boards/theirs")["viewers"] == []


@pytest.mark.unsanitized
def test_an_admin_makes_a_board_and_a_viewer_lands_on_it(farm, site, browse):
    broker, admin = farm
    admin.request("POST", "alerts", {"id": "warm", "field": "temp", "above": 15})
    wait_for_rules(site, [broker])
    wait_for(lambda: site.db.devices.count_documents({"position": {"$ne": None}}) == 3, "places")
    browser = browse(admin.url)
    browser.log_in("root", PASSWORD, "boards")
    browser.click("Add board")
    browser.type(viewers="alice", range="1h", tags="floor=0,floor=1")
    browser.submit(name="Farm")
    for count, panel in enumerate([
            {"kind": "tiles", "field": "temp", "unit": "°C"}, {"kind": "bars", "field": "kwh"},
            {"kind": "chart", "field": "temp", "group_by": "floor"},
            {"kind": "timeline", "field": "on", "tags": "floor=1"}, {"kind": "map"},
            {"kind": "firing"}], 1):
        browser.click("Add panel")
        browser.type(**panel)
        browser.click("Add", "dialog")
        browser.wait_until(lambda: len(browser.all(".board > .card")) == count)
    browser.wait_for_texts(["10 °C", "20 °C", "30 °C"], ".tile .value")
    browser.wait_for_text(", 54 in all")
    browser.wait_for_texts(["floor 0", "floor 1"], ".chart + .legend span")
    browser.wait_for_text("warm secret firing")
    browser.wait_for_texts(["a2"], ".chart:has(.strip) figcaption")
    browser.click("Remove Map")
    browser.click("Remove", "dialog")
    browser.wait_until(lambda: len(browser.all(".board > .card")) == 5)
    browser.click("Log out")
    browser.find("[name=password]")

    browser.log_in("alice", PASSWORD)
    browser.wait_for_texts(["10 °C", "20 °C"], ".tile .value")
    browser.wait_for_text(", 27 in all")
    browser.wait_for_text("warm a2 firing")
    browser.wait_for_text("false 5 min", ".legend")
    assert "secret" not in browser.text() and "Edit" not in browser.text()
