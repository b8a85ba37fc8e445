"""What the HTTP API answers."""
import csv
import io
import json
import re
import xml.etree.ElementTree

import pytest

from history import Asker
from pictures import CAMERA, jpeg, text_of, video
from site_under_test import timed
from stack.process import ROOT, wait_for
from web import SPEC, Client, next_event, quote, serving

TYPES = [CAMERA, {"name": "plain", "topic": "devices/{device...}",
                  "datatype": {"v": {"type": "number", "unit": "m"}}}]


def test_the_openapi_file_has_every_route_method_and_parameter(site):
    _, admin = serving(site)
    assert admin.get("openapi.json") == SPEC
    table = (ROOT / "engine/serve/http/routes.c").read_text()
    assert sum(map(len, SPEC["paths"].values())) == \
        len(re.findall(r'^    \{"[A-Z]+", (API_ROOT )?"', table, re.M)) + 5 * 5
    for pattern, item in SPEC["paths"].items():
        path = re.sub(r"\{\w+\}", "x", pattern)
        allowed = admin.request("OPTIONS", path, status=405).headers["Allow"]
        assert sorted(allowed.lower().split(", ")) == sorted(item)
        for method, operation in item.items():
            if operation.get("security") != []:
                Client(admin.port).request(method.upper(), path, status=401)
            if path.startswith("/api/"):
                refusal = admin.request(method.upper(), path, status=400, nonsense=1).json
                listed = [SPEC["components"]["parameters"][p["$ref"].split("/")[-1]]
                          if "$ref" in p else p for p in operation.get("parameters", ())]
                names = [p["name"] for p in listed if p["in"] == "query"]
                assert re.split(", | or ", refusal["error"]["message"].partition("; use ")[2]) \
                    == (names or ["none"])
    Client(admin.port).get("anything", status=401)
    admin.get("anything", status=404)


@pytest.mark.threads
@pytest.mark.both_forms
def test_points_as_over_mqtt_as_files_and_live(site):
    device = "barn/<é> 1%"
    path = f"devices/{quote(device)}"
    broker, admin = serving(site, TYPES)
    with admin.open("GET", f"{path}/live") as one, admin.open("GET", "live") as every:
        broker.publish([("devices/other", 1), (f"devices/{device}", {"ts": 1700000000, "v": -1})])
        assert next_event(every)["device"] == "other"
        assert next_event(one) == next_event(every) == {
            "device": device, "time": "2023-11-14T22:13:20.000Z", "fields": {"v": -1}}
        broker.publish((f"devices/{device}", {**point, "lat": 50, "lon": 8 + point["v"] / 1e4})
                       for _, point in timed(device, range(1, 4500)))
        broker.store([(f"devices/{device}", {"note": "=1+1"})])
    asker = Asker(broker)
    for request, parameters in [
            ({"last": 3}, {}), ({"s": 2, "e": 9}, {}), ({"page": 1, "index": 7}, {}),
            ({"after": 9, "limit": 5}, {}), ({"latest": True}, {"latest": "true"}),
            ({"from": "2023-11-14", "to": "-1d", "every": "1h", "zone": "Asia/Kolkata"}, {}),
            ({"box": [8, 49, 8.001, 51], "fields": ["v", "lat"]},
             {"box": "8,49,8.001,51", "fields": "v,lat"}),
            ({"near": {"lat": 50, "lon": 8, "radius": 30}}, {"near": "50,8,30"})]:
        assert admin.get(f"{path}/points", **{**request, **parameters}) \
            == {**asker.ask(device, request), "id": None}
    assert admin.get(f"{path}/points", from_="2023-11-15T00:13:21 02:00")["points"][0]["seq"] == 1
    first = admin.get(f"{path}/points", after=-1)
    assert admin.get(f"{path}/points", cursor=first["next"])["points"][0]["seq"] == 1000

    def export(format, **more):
        return admin.request("GET", f"{path}/points", format=format, **more).body.decode()

    rows = list(csv.DictReader(io.StringIO(export("csv"))))
    assert [int(row["seq"]) for row in rows] == list(range(4501)) and rows[-1]["note"] == "'=1+1"
    assert export("jsonl", limit=2001).count("\n") == 2001
    assert len(json.loads(export("geojson"))["features"]) == 4500
    track = xml.etree.ElementTree.fromstring(export("gpx", last=10))[0]
    assert track[0].text == device and len(track[1]) == 9
    for format in ("json", "csv"):
        admin.get("devices/nobody/points", format=format, status=404)
        admin.get(f"{path}/points", format=format, last="many", status=400)
    admin.get("devices/%00/points", status=404)
    shown = admin.get(path)
    assert (shown["ring"]["end"], shown["prototype"]["v"]["unit"]) == (4501, "m")


def test_devices_by_text_page_and_place(site):
    broker, admin = serving(site)
    admin.request("POST", "apply", [
        {"add": "device", "id": "a.b", "name": "Ölpumpe", "location": {"lat": 50, "lon": 8}},
        {"add": "device", "id": "axb", "place": "Fiji", "location": {"lat": -17, "lon": 179.9}},
        {"add": "device", "id": "van", "location": {"lat": 50, "lon": 8}}])
    broker.store([("devices/van/data", {"lat": 50, "lon": 8}),
                  ("devices/van/data", {"lat": 52.5, "lon": 13.4})])
    wait_for(lambda: admin.get("devices/van")["position"] == {"lat": 52.5, "lon": 13.4}, "a place")
    for parameters, ids in [
            ({"search": "A.B"}, ["a.b"]), ({"search": "öl"}, ["a.b"]), ({"search": "("}, []),
            ({"search": "fiji"}, ["axb"]), ({"status_": "on"}, ["van"]),
            ({"near": "50,8.01,1000"}, ["a.b"]), ({"near": "50,8.02,1000"}, []),
            ({"box": "13,52,14,53"}, ["van"]), ({"box": "179,-20,-179,-10"}, ["axb"])]:
        assert admin.ids("devices", **parameters) == ids, parameters
    page = admin.get("devices", limit=2)
    assert admin.ids("devices", cursor=page["next"]) == ["van"]
    assert admin.get("devices", limit=3)["next"] is None
    for wrong in ({"box": "1,2"}, {"near": "x"}, {"limit": 0}, {"status_": "up"}):
        admin.get("devices", status=400, **wrong)
    assert admin.get("overview")["devices"] == {"on": 1, "off": 2}


def test_files_have_ranges_and_are_never_pages(site):
    broker, admin = serving(site, TYPES)
    clip, page = video(1, 2500000), b"<script>alert(1)</script>"
    broker.store([("cam/c", data) for data in (
        jpeg(1), clip, "data:text/html;base64," + text_of(page),
        "data:image/svg+xml;base64," + text_of(page), "data:image/png;base64," + text_of(page))])
    picture, film, *pages = [f"devices/c/media/{row['image']['id']}" for row in site.rows("c")]
    answer = admin.request("GET", picture)
    assert (answer.body, answer.headers["Content-Type"]) == (jpeg(1), "image/jpeg")
    admin.request("GET", picture, headers={"If-None-Match": answer.headers["ETag"]}, status=304)
    assert admin.request("GET", film, headers={"Range": "bytes=0-1,5-6"}, status=200).body == clip
    for asked, start, end in (("5-9", 5, 10), ("1048000-", 1048000, 2500000),
                              ("-7", 2499993, 2500000), ("2499999-9999999", 2499999, 2500000)):
        answer = admin.request("GET", film, headers={"Range": f"bytes={asked}"}, status=206)
        assert answer.body == clip[start:end]
        assert answer.headers["Content-Range"] == f"bytes {start}-{end - 1}/2500000"
    admin.get(film, headers={"Range": "bytes=2500000-"}, status=416)
    for path in pages:
        headers = admin.request("GET", path).headers
        assert headers["Content-Type"] == "application/octet-stream"
        assert headers["Content-Disposition"].startswith("attachment")
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "sandbox" in headers["Content-Security-Policy"]
    admin.get(picture.replace("/c/", "/d/"), status=404)


def test_monitors_need_no_login_and_an_admin_sees_an_outage(mongod, site_on):
    site = site_on(mongod.uri)
    broker, admin = serving(site)
    anyone = Client(admin.port)
    broker.store([("devices/secret/data", 1), ("devices/secret/data", b"\xc0\x80")])
    metrics = anyone.request("GET", "/metrics").body.decode()
    assert "\nringstore_stored_total 1\n" in metrics and "\nringstore_database_up 1\n" in metrics
    assert "secret" not in metrics
    reject, = admin.get("rejects", device="secret")["rejects"]
    assert reject["payload_hex"] == "c080"
    refusal = admin.request("POST", "apply", [{"add": "device", "id": "x"}], status=501).json
    assert "replica set" in refusal["error"]["message"]
    admin.request("POST", "devices", {"id": "x"}, status=201)

    mongod.kill()
    broker.wait_for_database("down")
    assert anyone.get("/healthz") == {"status": "ok", "database": "down"}
    broker.publish([("devices/secret/data", 2)])
    assert admin.get("overview")["counters"]["backlog_bytes"] > 0
    assert admin.get("devices/secret/points")["partial"]
    admin.get("devices/secret/points", format="csv", status=503)
    admin.get("devices", status=503)
    Client(admin.port, "x" * 32).get("overview", status=503)
