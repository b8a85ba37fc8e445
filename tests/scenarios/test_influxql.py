"""InfluxQL where InfluxDB is no oracle: its clients, rights, limits, rollups and refusals."""
import base64
import json
import re
import os
import subprocess

import influxdb
import pytest

from influx import FORM, failure, results, rows
from site_under_test import numbered, timed
from stack.process import wait_for
from web import Client, add_viewer, serving

FARM = [{"name": "probe", "topic": "farm/{gateway}/{device}"},
        {"name": "plain", "topic": "devices/{device}/data"}]
START = 1700000000000
READINGS = [("farm/north/n1", {"ts": START, "v": 1, "mode": "eco", "open": True}),
            ("farm/north/n2", {"ts": START + 1000, "v": 2}),
            ("farm/south/secret", {"ts": START + 2000, "v": 1000, "hidden": 1})]
HOUR = 3600000


def token_of(client):
    return client.headers["Authorization"].split()[1]


@pytest.mark.threads
def test_influxdbs_own_clients(site):
    broker, admin = serving(site, FARM, flush_interval="1h")
    broker.publish(READINGS)
    token, database = token_of(admin), site.db.name
    client = influxdb.InfluxDBClient("127.0.0.1", admin.port, "anyone", token, database)
    assert "ringstore" in client.ping()
    assert client.get_list_database() == [{"name": database}]
    assert client.get_list_measurements() == [{"name": "probe"}]
    assert client.get_list_retention_policies()[0]["name"] == "autogen"
    for more in ({}, {"method": "POST"}, {"chunked": True}):
        answer = client.query("SELECT v FROM probe WHERE device = $id", bind_params={"id": "n2"},
                              **more)
        assert list((next(answer) if "chunked" in more else answer).get_points()) \
            == [{"time": "2023-11-14T22:13:21Z", "v": 2}]
    with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="DROP is not supported"):
        client.query("DROP MEASUREMENT probe")
    shell = ["influx", "-host", "127.0.0.1", "-port", str(admin.port), "-username", "me",
             "-password", token, "-format", "csv"]
    printed = subprocess.check_output([*shell, "-database", database, "-execute",
                                       "SHOW MEASUREMENTS; SELECT sum(v) FROM probe"], text=True)
    assert printed.split() == ["name,name", "measurements,probe", "name,time,sum", "probe,0,1003"]
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"use {database}\nprecision s\nSELECT last(v) FROM probe\nexit\n".encode())
    printed = subprocess.check_output(shell, stdin=terminal, text=True, timeout=60,
                                      env={**os.environ, "HOME": site.folder, "TERM": "dumb"})
    os.close(keyboard)
    os.close(terminal)
    assert "probe,1700000002,1000" in printed


def test_tokens_and_what_a_viewer_sees(site):
    broker, admin = serving(site, FARM, settings=["log_type all"])
    broker.store(READINGS + numbered("d", [5]))
    add_viewer(admin, "alice", "north")
    token = site.run("user", "token", "alice", "grafana").stdout.strip()
    nobody = Client(admin.port)
    basic = base64.b64encode(f"alice:{token}".encode()).decode()
    for way in [{"u": "x", "p": token}, *({"headers": {"Authorization": value}} for value in (
            f"Basic {basic}", f"Token {token}", f"token alice:{token}", f"Bearer {token}"))]:
        [result] = nobody.get("/query", q="SELECT sum(v) FROM /./", epoch="s", **way)["results"]
        assert result["series"] \
            == [{"name": "probe", "columns": ["time", "sum"], "values": [[0, 3]]}]
    nobody.log_in("alice")
    for way in ({}, {"p": token[::-1]}, {"headers": {"Authorization": "Basic !"}}):
        assert "authorization failed" in nobody.get("/query", q="x", status=401, **way)["error"]
    assert nobody.get("/query", q="nonsense", p=token, status=400)["error"]
    seen = json.dumps(results(Client(admin.port, token), """
        SHOW MEASUREMENTS; SHOW FIELD KEYS; SHOW TAG VALUES WITH KEY =~ /./; SELECT * FROM /./;
        SHOW TAG KEYS WHERE gateway = 'south'; SELECT last(*) FROM probe, plain GROUP BY *;
        SELECT v FROM probe WHERE device = 'secret'; SHOW SERIES;
        SELECT * FROM (SELECT * FROM /./)"""))
    assert "n2" in seen and not any(word in seen for word in ("secret", "south", "hidden", "plain"))
    broker.stop()
    assert token not in broker.log


def test_subqueries_and_math_of_an_energy_dashboard(site):
    broker, admin = serving(site)
    broker.store((f"devices/{device}/data", {"ts": START + step, "watts": watts})
                 for device, step, watts in [("a", 0, 100), ("a", 5, 120), ("b", 1, 900),
                                             ("b", 6, -2617.8)])
    assert rows(admin, 'SELECT round(sum("now")) FROM (SELECT last(watts) AS "now" FROM "default" '
                       'GROUP BY "device")') == [[0, -2498]]
    assert rows(admin, 'SELECT round(last(watts) / 100) / 10 FROM "default"') == [[START + 6, -2.6]]
    assert rows(admin, "SELECT max(watts) AS watts FROM (" * 8 + 'SELECT * FROM "default"'
                + ")" * 8) == [[START + 1, 900]]
    assert len(rows(admin, 'SELECT sample(watts, 3) FROM "default"')) == 3


def test_what_is_not_supported_is_named(site):
    broker, admin = serving(site, FARM)
    broker.store(READINGS)
    for statement, words in [
            ("SELECT v INTO x FROM probe", "INTO is not"), ("SHOW SHARDS", "SHOW SHARDS is not"),
            ("SELECT v FROM (" * 9 + "SELECT v FROM probe" + ")" * 9, "subqueries"),
            ("DELETE FROM probe", "DELETE"), ("SELECT v FROM probe ORDER BY v", "ORDER BY"),
            ("", '"q"'), ("SELECT abs(v, 2) FROM probe", "abs() takes one"),
            ("SELECT v\nFROM", "found EOF, expected a name at line 2, char 5"),
            (f"SELECT v FROM probe WHERE mode =~ /({'ü' * 80}/", "/ is not valid")]:
        assert words in results(admin, statement, status=400)
    for statement, words in [
            ("SELECT holt_winters(mean(v), 2, 0) FROM probe", "holt_winters() is not supported"),
            ("SELECT top(v) FROM probe", "top"),
            ("SELECT mean(mode) FROM probe", '"mode" holds text'),
            ("SELECT median(open) FROM probe", "holds true and false"),
            ("SELECT mean(v + 1) FROM probe", "mean() takes a field"),
            ("SELECT count(device) FROM probe", "tag device"),
            ("SELECT time FROM probe", "non-time"),
            ("SELECT v > 1 FROM probe", "comparisons"), ("SHOW TAG KEYS WHERE v > 1", "on fields"),
            ("SELECT v FROM probe WHERE time + 1 > 5", "use of time"),
            (f'SELECT v FROM "a{"ü" * 80}".probe', "not found: aüü"),
            ("SELECT mean(v), v FROM probe", "mixing"), ("SELECT 'v' FROM probe", "double quotes"),
            ("SELECT v FROM probe GROUP BY time(1h)", "at least one aggregate"),
            ("SELECT derivative(mean(v)) FROM probe", "GROUP BY interval"),
            ("SELECT v FROM probe WHERE time > 1s OR time < 0s", "OR between"),
            ("SELECT v FROM probe WHERE time > 'yesterday'", "compare time with"),
            ("SELECT v FROM probe WHERE time != 0", "time can only"),
            ("SELECT mean(v) FROM probe GROUP BY time(10u)", "millisecond"),
            ("SELECT v FROM probe tz('Mars/Base')", "unknown time zone"),
            ("SELECT v FROM week.probe", "retention policy not found: week"),
            ("SHOW MEASUREMENTS ON other", "database not found: other")]:
        assert words in failure(admin, statement)
    assert site.db.name in failure(admin, "SHOW MEASUREMENTS", db="telegraf")
    assert "epoch" in results(admin, "SHOW DATABASES", status=400, epoch="d")
    assert "CSV" in admin.get("/query", q="x", headers={"Accept": "text/csv"}, status=400)["error"]
    assert [sorted(result) for result in results(admin, "SELECT top(v) FROM x; SHOW DATABASES")] \
        == [["error", "statement_id"], ["series", "statement_id"]]


@pytest.mark.both_forms
@pytest.mark.slow
def test_limits(site):
    broker, admin = serving(site, FARM, memory_max="64MiB")
    broker.store([(topic, {**point, "note": f"note {point['v']}"})
                  for topic, point in timed("d", range(100000))]
                 + [("farm/north/" + "a" * 60, {"v": 1})])
    for statement, words in [
            ("SELECT " + "(" * 5000, "32 brackets"), ("SHOW DATABASES;" * 101, "100 statements"),
            ("SELECT v FROM plain WHERE " + "v OR " * 9000 + "v", "10000 names"),
            ("SELECT v FROM " + ",".join(["/a/"] * 101), "100 regular expressions"),
            (r"SELECT v FROM /(a*)*\1b/", "back reference"),
            (r"SELECT v FROM /(?<n>a*)*\k<n>b/", "back reference"),
            ("SELECT v FROM /" + "[a]" * 101 + "/", "100 character classes")]:
        assert words in results(admin, statement, status=400)
    assert "262144 bytes" in admin.request(
        "POST", "/query", headers={**FORM, "Content-Length": "300000"}, status=413).json["error"]
    for statement, words in [
            ("SELECT mean(v) FROM plain WHERE time > 0 GROUP BY time(1s)", "100000 windows"),
            ("SELECT mean(v) FROM probe, plain WHERE time < now() + 1d AND device != 'd' "
             "GROUP BY time(100ms)", "100000 windows"),
            ("SELECT " + ",".join(["v"] * 2049) + " FROM plain", "2048 columns"),
            ("SELECT * FROM plain", "more than 4"),
            ("SELECT v FROM probe WHERE device =~ /^(a|aa)+b/", "too many steps")]:
        assert words in failure(admin, statement)
    assert rows(admin, "SELECT v FROM plain ORDER BY time DESC LIMIT 1") \
        == [[START + 99999000, 99999]]
    assert rows(admin, "SELECT first(note), last(note) FROM plain WHERE v >= 0") \
        == [[0, "note 0", "note 99999"]]
    # More buckets than one typed answer holds.
    assert rows(admin, "SELECT sum(v) FROM plain WHERE time < 1700100000s GROUP BY time(10s)") \
        == [[START + 1000 * v, 10 * v + 45] for v in range(0, 100000, 10)]
    everyone = "|".join(["d", *(f"device\\.{number}" for number in range(10000))])
    assert rows(admin, f"SELECT count(v) FROM plain WHERE device =~ /^({everyone})$/") \
        == [[0, 100000]]


def test_many_series(site):
    broker, admin = serving(site, FARM, flush_budget=100000)
    broker.store(message for number in range(10001) for message in timed(f"d{number}", [number]))
    assert "10000 series" in failure(admin, "SELECT last(v) FROM plain GROUP BY *")
    [result] = results(admin, "SELECT last(v) FROM plain GROUP BY device SLIMIT 9999 SOFFSET 2")
    assert [(series["tags"]["device"], series["values"][0][1]) for series in result["series"]] \
        == sorted((f"d{number}", number) for number in range(10001))[2:]
    newest = rows(admin, "SELECT v FROM plain ORDER BY time DESC LIMIT 3 OFFSET 1")
    assert [row[1] for row in newest] == [9999, 9998, 9997]


def test_shapes_that_influxdb_lacks(site):
    broker, admin = serving(site, FARM)
    broker.store(("devices/d/data", {"ts": START + ms, **fields}) for ms, fields in [
        (0, {"a": 1}), (0, {"b": 2}), (1, {"a": 3}), (1, {"a": 4}), (2, {"a": "broken"}),
        (3, {"xy": [5, 6], "wave": list(range(100)), "device": "own", 'q"\\': "</b>\n"})])
    assert rows(admin, "SELECT a, a + b FROM plain") == [
        [START, 1, 3], [START + 1, 3, None], [START + 1, 4, None], [START + 2, None, None]]
    assert rows(admin, "SELECT count(a), sum(a), median(a), last(a) FROM plain") \
        == [[0, 4, 8, 3, "broken"]]
    assert rows(admin, r'SELECT "xy.1", "wave.99", device::field, device, "q\"\\" FROM plain') \
        == [[START + 3, 6, 99, "own", "d", "</b>\n"]]
    assert rows(admin, 'SELECT max("wave.70") FROM plain') == [[START + 3, 70]]
    assert rows(admin, 'SELECT last("xy.0") FROM plain') == [[START + 3, 5]]
    assert [row[0] for row in rows(admin, "SHOW FIELD KEYS")] \
        == ["a", "a", "b", "device", 'q"\\', "xy.0", "xy.1"]
    assert rows(admin, "SELECT mean(/^a/) FROM plain") == [[0, 8 / 3]]
    assert rows(admin, "SELECT mean(a) FROM plain WHERE a > 100") == []
    assert rows(admin, 'SELECT last(xy), last("xy.0") FROM plain') == [[0, None, 5]]


def test_devices_of_one_type_that_differ(site):
    broker, admin = serving(site, FARM)
    site.run("device", "add", "unheard")
    broker.store([("devices/a/data", {"ts": START, "open": True}),
                  ("devices/b/data", {"ts": START, "open": 7})])
    assert rows(admin, "SHOW MEASUREMENTS") == [["plain"]]
    [each, every] = results(admin, "SELECT max(open) FROM plain GROUP BY *; SELECT * FROM plain",
                            epoch="ms")
    assert [(series["tags"], series["values"]) for series in each["series"]] \
        == [({"device": "a"}, [[START, True]]), ({"device": "b"}, [[START, 7]])]
    assert every["series"][0]["columns"] == ["time", "device", "open"]


def test_rollups_answer_for_what_the_ring_has_lost(site):
    broker, admin = serving(site, FARM, rollups="1h:1y", page_points=10, ring_pages=4)
    start = START - START % HOUR
    broker.store((f"devices/a{'ü' * 60}/data",
                  {"ts": start + v * HOUR // 6, "v": v, "on": True, **({} if v else {"once": 7})})
                 for v in range(600))
    hours = f"FROM plain WHERE time >= {start}ms AND time < {start + 100 * HOUR}ms"
    assert rows(admin, f"SELECT mean(v), count(v), first(v), spread(v) {hours} GROUP BY time(1h)") \
        == [[start + hour * HOUR, 6 * hour + 2.5, 6, 6 * hour, 5] for hour in range(100)]
    assert rows(admin, "SELECT last(once) FROM plain") == [[start, 7]]
    assert rows(admin, "SELECT last(v) FROM plain WHERE v > 0") == [[start + 599 * HOUR // 6, 599]]
    [result] = results(admin, f"SELECT mean(v) {hours} GROUP BY time(1m)")
    assert result["series"] and "only rollups of 1h" in result["messages"][0]["text"]
    for total in (f"median(v) {hours}", f'max("on") {hours}', f"count(v) {hours} AND v > 5",
                  f"cumulative_sum(v) {hours}"):
        assert "no longer kept" in failure(admin, f"SELECT {total}")
    known = [[start + hour * HOUR, 6 * hour + 2.5, 6] for hour in range(94, 100)]
    for fill in ("null", "0", "previous"):
        [result] = results(admin, f"SELECT median(v), count(v) {hours} AND v >= 0 "
                                  f"GROUP BY time(1h) fill({fill})", epoch="ms")
        assert result["series"][0]["values"] \
            == [[start + hour * HOUR, None, None] for hour in range(94)] + known
    extremes = results(admin, f"SELECT max(v) {hours} AND time < {start + 50 * HOUR}ms; "
                              "SELECT max(v) FROM plain", epoch="ms")
    assert [result["series"][0]["values"] for result in extremes] \
        == [[[start + 49 * HOUR, 299]], [[start + 599 * HOUR // 6, 599]]]


def test_an_outage_is_an_error_and_not_an_empty_panel(site_on, mongod):
    broker, admin = serving(site_on(mongod.uri), FARM)
    broker.store(READINGS)
    assert rows(admin, "SELECT sum(v) FROM probe") == [[0, 1003]]
    mongod.kill()

    def refusal():
        with admin.open("GET", "/query", q="SELECT sum(v) FROM probe") as response:
            reply = json.load(response)
        result = reply.get("results", [reply])[0]
        # For a moment, memory is still known to be up to date.
        assert result["series"][0]["values"] == [["1970-01-01T00:00:00Z", 1003]] \
            if "series" in result else re.search("MongoDB|cannot be checked", result["error"])
        return response.status == 503

    wait_for(refusal, "the outage to be known")
    assert Client(admin.port).request("GET", "/ping").status == 204
