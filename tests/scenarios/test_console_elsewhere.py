"""The console behind TLS and a proxy, of a bridge, of two brokers, and on a cluster."""
import http.server
import ssl
import threading

import pytest

from certificates import make_certificate
from pictures import jpeg
from site_under_test import numbered
from stack.process import wait_for
from web import PASSWORD, Proxy, serving

pytestmark = pytest.mark.unsanitized


def watch_and_edit(browser, broker, device):
    """The points may go to another broker than the one that serves the page."""
    broker.store(numbered(device, [1]))
    browser.log_in("root", PASSWORD, f"devices/{device}")
    browser.wait_for_text("Updates live")
    broker.publish(numbered(device, [2]))
    browser.wait_for_text("v 2", ".tiles")
    browser.wait_for_text("2 points", ".caption")
    browser.click("Edit")
    browser.submit(name="Cellar")
    browser.wait_for_texts(["Cellar"], "h1")


@pytest.mark.parametrize("has_proxy", [False, True])
def test_over_https(site, browse, tmp_path, has_proxy):
    cert, key = make_certificate(tmp_path)
    broker, admin = serving(site, **{} if has_proxy else {"http_cert": cert, "http_key": key})
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    browser = browse(Proxy(admin.port, tls).url if has_proxy else f"https://localhost:{admin.port}")
    watch_and_edit(browser, broker, "d")
    assert [cookie["secure"] for cookie in browser.driver.get_cookies()] == [True]


class Tiles(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Referer"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(jpeg(1))


def test_a_bridge_with_map_tiles(site, browse):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as tiles:
        tiles.asked = []
        threading.Thread(target=tiles.serve_forever, daemon=True).start()
        bridge, admin = serving(
            site, beside=site.bare_broker(), map_credit="<b>Ours</b>",
            map_tiles=f"http://127.0.0.1:{tiles.server_port}/{{z}}/{{x}}/{{y}}.jpg")
        browser = browse(admin.url)
        watch_and_edit(browser, bridge, "d")
        admin.request("PATCH", "devices/d", {"location": {"lat": 0.001, "lon": 0.001}})
        browser.click("Show it")
        browser.wait_for_text("<b>Ours</b>", ".credit")
        browser.find(".leaflet-tile-loaded")
        # The tile server learns which site asks, and not which device is looked at.
        wait_for(lambda: ("/15/16384/16383.jpg", f"{admin.url}/") in tiles.asked, tiles.asked)
        tiles.shutdown()


def test_two_brokers_on_a_sharded_cluster(small_cluster, site_on, browse):
    site = site_on(small_cluster.uri)
    _, admin = serving(site)
    other = site.broker()
    browser = browse(admin.url)
    watch_and_edit(browser, other, "d")
    other.store([("devices/d/data", "{")])
    browser.wait_for_text("devices/d/data", ".rejects")
    admin.request("POST", "alerts", {"id": "high", "field": "v", "above": 1})
    browser.wait_until(lambda: browser.text().count("high d firing") == 2)
    browser.click("Rename")
    browser.submit(id="e")
    browser.wait_for_text("It would move 2 points")
    browser.click("Rename", "dialog")
    browser.wait_for_text("Id e", "dl")
    browser.wait_for_text("2 points", ".caption")
    assert site.values("e") == [1, 2]
