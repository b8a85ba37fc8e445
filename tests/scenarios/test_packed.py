"""Packed pages hold what rows hold."""
import random

import bson
import pytest

from site_under_test import numbered
from test_import import DATA


def varied(count):
    dice = random.Random(1)
    for number in range(count):
        fields = [("a", dice.choice([1, 2.5, 3.0, -0.0, 1e300, 2**63 - 1, "é\0", True])),
                  ("b.c", {"d": [number / 7, None, {"e": []}], "f": dice.randrange(99) * 0.1}),
                  ("time", -number)]
        yield {"ts": 1747476000 + number // 2, **dict(dice.sample(fields, dice.randint(1, 3)))}


def packed_numbers(site, device):
    return [page["pn"] for page in site.pages(device) if "packed" in page]


def test_a_type_packs_and_reads_as_rows_do(site):
    broker = site.broker([{"name": name, "topic": name + "/{device}", "page_encoding": name,
                           "time": "ts", "datafifo": {"m": 50, "n": 3}}
                          for name in ("rows", "packed")])
    payloads = list(varied(330))
    for part in (payloads[:170], payloads[170:]):
        broker.store([(f"{name}/{name}", payload) for payload in part
                      for name in ("rows", "packed")])
    assert packed_numbers(site, "packed") == [0, 1, 2] and packed_numbers(site, "rows") == []
    assert list(map(bson.encode, site.rows("packed"))) == list(map(bson.encode, site.rows("rows")))
    assert (site.run("export", "packed").stdout.replace("packed,", "rows,")
            == site.run("export", "rows").stdout)
    site.run("verify")


def test_a_ring_changes_its_encoding_page_by_page(site):
    broker = site.configure(page_points=10, ring_pages=3)
    for encoding, start, end, packed in [("rows", 0, 15, []), ("packed", 15, 44, [0, 1, 2]),
                                         ("rows", 44, 53, [0, 2]), ("rows", 53, 70, [])]:
        broker.options["page_encoding"] = encoding
        broker.start().store(numbered("d", range(start, end)))
        broker.stop()
        assert packed_numbers(site, "d") == packed
        assert site.values("d") == list(range(max(0, end - 30), end))
        site.run("verify")


def test_a_resized_ring_stays_packed_and_damage_is_found(site):
    broker = site.broker(page_points=10, page_encoding="packed")
    broker.store(numbered("d", range(45)))
    broker.stop()
    site.run("device", "resize", "d", "--m", 20)
    assert packed_numbers(site, "d") == [0, 1] and site.values("d") == list(range(45))
    site.db.pages.update_one({"pn": 0}, {"$set": {"packed": site.pages("d")[0]["packed"][:-3]}})
    done = site.run("verify", code=1)
    assert "packed points are damaged" in done.stdout + done.stderr


@pytest.mark.parametrize("name, device", [("weather/weather.csv", "origin"),
                                          ("gps/O_ASSEN-gps-2019.csv", "tag-local-identifier")])
@pytest.mark.unsanitized
def test_real_data_exports_the_same(site, site_on, name, device):
    if not (DATA / name).exists():
        pytest.skip("the real data is not here")
    other = site_on(site.uri)
    site.run("import", DATA / name, "--device-column", device)
    other.run("import", DATA / name, "--device-column", device, "--page-encoding", "packed")
    assert other.db.pages.count_documents({"count": 200, "packed": {"$exists": False}}) == 0
    assert other.run("export").stdout == site.run("export").stdout
