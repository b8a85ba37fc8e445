"""Imports of what InfluxDB exports."""
import gzip
import json
import os
import re
import subprocess

import pytest

from influx import results, rows
from site_under_test import ringstore
from stack.influxdb import InfluxDb
from stack.mosquitto import PROGRAM
from stack.process import ROOT, wait_for
from web import serving

NS = 1747476000 * 10**9
HOUR = 3600 * 10**9
HEADER = ("# INFLUXDB EXPORT: 1677-09-21T00:12:43Z - 2262-04-11T23:47:16Z\n# DDL\n"
          "CREATE DATABASE home WITH NAME autogen\n# DML\n")


def section(lines, database="home", policy="autogen"):
    return (f"# CONTEXT-DATABASE:{database}\n# CONTEXT-RETENTION-POLICY:{policy}\n"
            "# writing tsm data\n" + "".join(f"{line}\n" for line in lines))


def saved(site, text, name="export"):
    (site.folder / name).write_bytes(gzip.compress(text.encode()))
    return site.folder / name


def test_the_manuals_move(site):
    broker, client = serving(site)
    site.run("user", "add", "admin", "--role", "admin")
    broker.store([("devices/cellar/data", {"ts": 1748764800, "temp": 12.5})])
    saved(site, HEADER + section(
        f"climate,building=north,room={room} temperature={value} {NS + hour * HOUR}"
        for room, hour, value in [("cellar", 0, 11.5), ("cellar", 1, 12), ("hall", 0, 19),
                                  ("hall", 1, 20)]), "home.lp.gz")
    page = (ROOT / "docs/influxdb.md").read_text()
    steps = [step for block in re.findall(r"```console\n(.*?)```", page, re.S)
             for step in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)]
    script = (f"ringstore() {{ '{PROGRAM}' \"$@\" --mongodb-uri '{site.uri}' --database "
              f"{site.db.name}; }}\n" + "\n".join(command for command, _ in steps))
    assert subprocess.check_output(["bash", "-eo", "pipefail", "-c", script], text=True, env={
        **os.environ, "url": client.url, "token": client.headers["Authorization"].split()[1]},
        cwd=site.folder) == "".join(shown for _, shown in steps)
    broker.store([("devices/cellar/data", {"ts": 1748768400, "temp": 13})])
    site.run("device", "rename", "cellar", "basement")
    assert site.run("import", site.folder / "home.lp.gz", "--rename", "temperature=temp").stdout \
        == "Imported 0 points for 2 devices.\nAlready stored: 4\n"
    assert rows(client, "SELECT count(temp) FROM climate WHERE building = 'north'") == [[0, 7]]


def test_an_import_after_the_writers_have_moved(site):
    broker, client = serving(site, page_points=4, ring_pages=2)
    for field in "ab":
        client.request("POST", "/write", f"m,t=1 {field}=1 {NS}")
    broker.wait_for_counter("stored", 2)
    export = saved(site, "".join(f"m,t=1 a=1,b=1 {NS - hour * HOUR}\n" for hour in range(30)))
    assert site.run("import", export).stdout == \
        "Imported 29 points for 1 device.\nAlready stored: 1\n"
    assert len(rows(client, "SELECT a, b FROM m")) == 30


def test_a_whole_export_and_then_a_newer_one(site):
    def export(count):
        # Each field has a line of its own, and the log's newer values come last.
        return saved(site, HEADER + section(
            [f"{kind},host=a {field}={index}{ending} {NS + index * HOUR}"
             for kind, field, ending
             in [("cpu", "used", ""), ("cpu", "n", "i"), ("mem", "used", "0")]
             for index in range(count)] + [f"cpu,host=a used=-1 {NS}", "old v=1 5000000"])
            + section([f"cpu,host=a used=7 {NS}"], policy="week")
            + section([f"cpu,host=a used=8 {NS}"], "shop")
            + section([f"runtime v=1 {NS}"], "_internal", "monitor"))

    _, client = serving(site, flush_interval="1h")
    done = site.run("import", export(50), "--page-points", 4)
    assert done.stdout == "Imported 103 points for 5 devices.\n"
    assert "week.cpu" in done.stderr and "_internal" in done.stderr
    assert site.db.devices.find_one({"_id": "cpu,host=a"})["datafifo"]["n"] >= 1000 + 50 // 4
    assert site.run("import", export(60)).stdout.startswith("Imported 20 points")
    assert rows(client, "SELECT * FROM cpu LIMIT 2") == [
        [NS // 10**6, "a", 0, -1], [(NS + HOUR) // 10**6, "a", 1, 1]]
    [result] = results(client, "SELECT count(used), sum(used) FROM /./")
    assert {series["name"]: series["values"][0][1:] for series in result["series"]} == {
        "cpu": [60, 1769], "mem": [60, 17700], "week.cpu": [1, 7], "shop.autogen.cpu": [1, 8]}
    assert rows(client, "SELECT * FROM old") == [[5, 1]]

    client.request("POST", "/write", f"cpu,host=a used=1 {NS + 99 * HOUR}")
    assert rows(client, "SELECT count(used) FROM cpu") == [[0, 61]]
    site.run("verify")


@pytest.mark.parametrize("statement, flags", [
    ("SELECT * FROM /./ GROUP BY *", ()), ("SELECT * FROM /./", ("--tags", "room,floor"))])
@pytest.mark.parametrize("precision", ["ns", "rfc3339"])
@pytest.mark.unsanitized
def test_what_the_shell_prints(site, statement, flags, precision):
    lines = [r'air,room=a\ b\,c,floor=1 temp=21.5,note="x, \"y\"",open=true 1747476000001',
             "air,room=d temp=22 1747476000001", "power,room=d temp=1e30 1747476000002"]
    influxdb = site.serve(InfluxDb(site.folder))
    influxdb.query("CREATE DATABASE home")
    influxdb.write(lines, "home")
    path = site.folder / "shell.csv"
    path.write_bytes(subprocess.check_output([
        "influx", "-host", "127.0.0.1", "-port", str(influxdb.port), "-database", "home", "-format",
        "csv", "-precision", precision, "-execute", statement]))
    printed, expected = (
        sorted(map(json.loads, ringstore("import", file, "--dry-run", *more).stdout.splitlines()),
               key=lambda point: point["device"])
        for file, more in [(path, flags), (saved(site, "\n".join(lines)), ())])
    assert printed == expected and len(printed) == 3


def test_values_never_blend(site):
    def points(text, *flags, code=0):
        done = ringstore("import", saved(site, text), "--dry-run", *flags, code=code)
        return done.stderr if code else [json.loads(line)["fields"]
                                         for line in done.stdout.splitlines()]

    lines = f"cpu,host=a used=1,idle=2 {NS}\nmem,host=a used=3 {NS}"
    assert {name: value for point in points(lines, "--device-column", "host")
            for name, value in point.items()} == {"cpu.used": 1, "idle": 2, "mem.used": 3}
    assert points(lines, "--rename", "used=u") == [{"u": 1, "idle": 2}, {"u": 3}]
    assert '"idle"' in points(lines, "--rename", "used=idle", code=1)
    assert '"b"' in points(f"m a=1 {NS}\nm b=2 {NS}", "--rename", "a=b", code=1)
    assert "--tags" in points(f"name,time,floor,v\nm,{NS},1,20\nm,{NS},2,21", code=1)
    assert points(f"Exported today\nName;Tags;Time;v;s\nm;a=1;{NS};1,5;x,y") == [{"v": 1.5,
                                                                                  "s": "x,y"}]
    assert "line 2: it has no time" in points(f"m v=1 {NS}\nm v=2", code=1)


@pytest.mark.unsanitized
def test_an_export_is_sorted_in_bounded_memory(site):
    count = 900000
    path = site.folder / "export"
    path.write_text("".join(f'm,id={index % 3} v={index},pad="{"x" * 100}" {NS - index * 10**6}\n'
                            for index in range(count)))
    with subprocess.Popen([PROGRAM, "import", path, "--dry-run"],
                          stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["fields"]["v"] == count - 3
        status = open(f"/proc/{process.pid}/status").read()
        process.kill()
    assert int(status.split("VmHWM:")[1].split()[0]) * 1024 < path.stat().st_size / 2


def test_series_have_rollups(site):
    _, client = serving(site, page_points=2, ring_pages=2)
    for hour in range(12):
        client.request("POST", "/write", f"m,t=1 v=1 {NS + hour * HOUR}")
    wait_for(lambda: [page["end"] for page in site.pages("m,t=1")] == [10, 12], "the pages")
    assert rows(client, "SELECT sum(s) FROM (SELECT sum(v) AS s FROM m GROUP BY t)") == [[0, 12]]
    assert "error" in results(client, "SELECT sum(v) FROM (SELECT v FROM m)")[0]
