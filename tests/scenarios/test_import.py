"""Imports into a real database."""
import csv
import datetime
import io
import json
import signal
import subprocess

import pytest

from site_under_test import flatten, numbered, ringstore
from stack.mosquitto import PROGRAM
from stack.process import ROOT, wait_for

DATA = ROOT.parent / "shared/data"


def numbers_file(site, numbers):
    path = site.folder / "numbers.csv"
    path.write_text("time,v\n" + "".join(f"{1600000000 + n},{n}\n" for n in numbers))
    return path


def same_value(text, exported):
    try:
        return float(text) == float(exported)
    except ValueError:
        return exported == ("" if text == "NA" else text)


@pytest.mark.parametrize("name, device, time", [
    ("weather/weather.csv", "origin", "time_hour"),
    ("gps/O_ASSEN-gps-2019.csv", "tag-local-identifier", "timestamp")])
def test_real_files_come_back_value_for_value(site, name, device, time):
    if not (DATA / name).exists():
        pytest.skip("the real data is not here")
    site.run("import", DATA / name, "--device-column", device)
    exported = list(csv.DictReader(io.StringIO(site.run("export").stdout)))
    with open(DATA / name) as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row[device])
    assert len(exported) == len(rows)
    for row, point in zip(rows, exported):
        assert row.pop(device) == point["device"]
        assert (datetime.datetime.fromisoformat(row.pop(time).rstrip("Z"))
                == datetime.datetime.fromisoformat(point["time"].rstrip("Z")))
        assert all(same_value(text, point.get(key, "")) for key, text in row.items()), row


def test_a_bad_row_stops_everything(site):
    path = numbers_file(site, range(5))
    path.write_text(path.read_text() + "1600000009,oops\n")
    site.run("import", path, "--device", "d", code=1)
    assert site.rows("d") == []
    assert "Bad rows skipped: 1" in site.run("import", path, "--device", "d", "--skip-bad").stdout
    assert site.values("d") == list(range(5))


def test_an_interrupted_import_is_finished_by_the_next(site):
    path = numbers_file(site, range(150000))
    with subprocess.Popen([PROGRAM, "import", path, "--device", "d", "--mongodb-uri", site.uri,
                           "--database", site.db.name], env={"TMPDIR": site.folder}) as first:
        wait_for(site.db.pages.find_one, "the first page")
        first.send_signal(signal.SIGKILL)
    site.age_leases()
    site.run("import", path, "--device", "d")
    assert "Imported 0 points" in site.run("import", path, "--device", "d").stdout
    assert site.values("d") == list(range(150000))
    site.run("verify")


@pytest.mark.threads
def test_beside_a_broker_that_stores_the_same_device(site):
    broker = site.broker(page_points=10, ring_pages=0)
    broker.store(numbered("d", [-1]))
    path = numbers_file(site, range(3000))
    with subprocess.Popen([PROGRAM, "import", path, "--device", "d", "--mongodb-uri", site.uri,
                           "--database", site.db.name]) as importing:
        while importing.poll() is None:
            broker.store(numbered("d", range(-broker.received - 1, -broker.received - 8, -1)))
    assert importing.returncode == 0
    values = site.values("d")
    assert [value for value in values if value >= 0] == list(range(3000))
    assert [-value for value in values if value < 0] == list(range(1, broker.received + 1))
    site.run("verify")


def test_overflow_is_announced_and_keeps_the_last_points(site):
    flags = ("--device", "d", "--page-points", 10, "--ring-pages", 3, "--rollups", "none", "--yes")
    assert "overflow" not in site.run("import", numbers_file(site, range(20)), *flags).stderr
    warning = site.run("import", numbers_file(site, range(75)), *flags).stderr
    assert "overflow: 20 stored points" in warning and "first 25 new" in warning
    assert "holds: 45" in site.run("import", numbers_file(site, range(75)), *flags).stdout
    assert site.values("d") == list(range(45, 75))


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_an_export_imports_as_it_is(site, site_on, format):
    site.broker().store([("devices/a/data", {"air": {"t": 1.0}, "note": "=1+1", "on": True}),
                         ("devices/b/data", {"big": 2**62 + 1, "on": 5, "list": [1, "a"]})])
    exported = site.run("export", "--format", format).stdout
    assert "Imported 0 points" in site.run("import", "-", input=exported).stdout
    other = site_on(site.uri)
    other.run("import", "-", input=exported)
    for device in "ab":
        assert ([(row["time"], flatten(row)) for row in other.rows(device)]
                == [(row["time"], flatten(row)) for row in site.rows(device)])


def test_every_export_can_be_imported(site):
    broker = site.broker([{"name": "t", "topic": "t/{device}", "kind": "location"}])
    broker.store([(f"t/{device}", {"ts": ts, "lat": 52.5, "lon": 13.25})
                  for device in "ab" for ts in (1747476000, 1747476001, 5)])
    texts = {form: site.run("export", "a", "b", "--format", form).stdout
             for form in ("jsonl", "json", "csv", "geojson", "gpx")}
    wanted = [{key: point[key] for key in ("device", "time", "fields")}
              for point in map(json.loads, texts["jsonl"].splitlines())]
    for form, text in texts.items():
        done = ringstore("import", "-", "--dry-run", input=text)
        assert [*map(json.loads, done.stdout.splitlines())] == wanted and len(wanted) == 6, form
