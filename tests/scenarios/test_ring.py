"""A publish becomes a ring page."""
import datetime
import random

import pytest

from site_under_test import numbered
from stack.process import wait_for


def outline(pages):
    return [(page["pn"], page["end"], page["count"], [row["v"] for row in page["data"]])
            for page in pages]


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_ten_values_leave_three_pages(site, qos):
    broker = site.broker(page_points=3, ring_pages=3)
    broker.store([("devices/d1/data", v) for v in range(1, 11)], qos=qos)
    pages = site.pages("d1")
    assert outline(pages) == [(0, 10, 1, [10, 2, 3]), (1, 6, 3, [4, 5, 6]), (2, 9, 3, [7, 8, 9])]
    assert all(isinstance(row["time"], datetime.datetime) for p in pages for row in p["data"])
    assert "summary" not in pages[0]
    assert pages[1]["summary"] == {"v": {"count": 3, "min": 4, "max": 6, "sum": 15}}
    wait_for(lambda: site.db.devices.find_one({"datafifo.pj": 0, "datafifo.di": 1}), "pj and di")


def model(m, n, count):
    pages = {}
    for seq in range(count):
        pn = seq // m % n if n else seq // m
        data = pages.get(pn, (0, 0, 0, []))[3]
        data[seq % m:seq % m + 1] = [seq]
        pages[pn] = (pn, seq + 1, seq % m + 1, data)
    return sorted(pages.values())


@pytest.mark.threads
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_rings_match_a_model_through_flushes_and_restarts(site, seed):
    chance = random.Random(seed)
    shapes = [(1, 1), (1, 0), (4, 1)] + [(chance.randint(1, 12), chance.randint(0, 5))
                                         for _ in range(37)]
    broker = site.broker([{"name": f"t{i}", "topic": f"t{i}/{{device}}",
                           "datafifo": {"m": m, "n": n}} for i, (m, n) in enumerate(shapes)],
                         flush_budget=10000, memory_max="1MiB" if seed == 2 else None)
    counts = [0] * len(shapes)

    def check():
        broker.settle()
        for i, (m, n) in enumerate(shapes):
            assert outline(site.pages(f"d{i}")) == model(m, n, counts[i]), (m, n)

    for _ in range(25):
        messages = []
        for _ in range(chance.randint(1, 60)):
            i = chance.randrange(len(shapes))
            size = chance.choice([1, 1, 1, 2, 5, 14])
            messages.append((f"t{i}/d{i}", list(range(counts[i], counts[i] + size))))
            counts[i] += size
        broker.publish(messages)
        action = chance.choice([check, broker.kill, broker.kill, broker.stop, None])
        if action:
            action()
        if not broker.running:
            broker.start()
    check()
    site.run("verify")


def test_a_device_registers_itself_and_keeps_its_shape(site):
    types = [{"name": "weather", "kind": "numeric", "topic": "farm/{gateway}/{device}/data",
              "datafifo": {"m": 2, "n": 5, "interval": 10000}}]
    broker = site.broker(types)
    broker.store([("farm/north/w1/data", 0)])
    record = site.db.devices.find_one()
    assert (record["_id"], record["type"], record["gateway"]) == ("w1", "weather", "north")
    assert [record["datafifo"][key] for key in ("m", "n", "interval")] == [2, 5, 10000]
    broker.stop()

    types[0]["datafifo"] = {"m": 50, "n": 1}
    site.broker(types).store([("farm/north/w1/data", [1, 2, 3, 4])])
    assert outline(site.pages("w1")) == model(2, 5, 5)


def test_a_devices_own_datatype_overrides_its_types(site):
    site.run("init")
    site.db.devices.insert_one({"_id": "own", "name": "Mine", "datatype": {"v": "string"},
                                "datafifo": {"m": 7}})
    site.broker().store(numbered("own", [1]) + numbered("plain", [1]))
    assert (site.values("own"), site.values("plain")) == (["1"], [1])
    record = site.db.devices.find_one({"_id": "own"})
    assert (record["name"], record["datafifo"]["m"], record["datafifo"]["n"]) == ("Mine", 7, 1000)


def test_bounds_cover_both_laps_and_times_out_of_order(site):
    broker = site.broker(page_points=3, ring_pages=1)
    for seconds in ([500, 100, 900], [400], [950]):
        broker.store([("devices/d/data", {"ts": 1700000000 + s, "v": s}) for s in seconds])
        page, = site.pages("d")
        assert all(page["time_min"] <= row["time"] <= page["time_max"] for row in page["data"])
    assert outline([page]) == [(0, 5, 2, [400, 950, 900])]


def test_a_full_page_of_positions_has_a_box(site):
    types = [{"name": "gps", "kind": "location", "topic": "gps/{device}"}]
    site.broker(types, page_points=2).store(
        [("gps/van", {"lat": 52.5, "lon": 13.4}), ("gps/van", {"latitude": -3, "lng": 20})])
    assert site.pages("van")[0]["box"] == [13.4, -3, 20, 52.5]


def test_collections_are_compressed_validated_and_indexed(site):
    site.broker().store(numbered("d", [1]))
    options = site.db.pages.options()
    for part in (options, options["indexOptionDefaults"]):
        assert "zstd" in part["storageEngine"]["wiredTiger"]["configString"]
    assert "device" in options["validator"]["$jsonSchema"]["required"]
    assert site.db.pages.index_information()["address"]["unique"]


def test_a_ring_goes_on_when_a_page_was_removed(site):
    broker = site.broker(page_points=2, ring_pages=3)
    broker.store(numbered("d", range(6)))
    site.db.pages.delete_one({"pn": 0})
    assert "1 missing from page 0 on" in site.run("verify", code=1).stdout
    broker.store(numbered("d", [6]))
    broker.store(numbered("d", [7]))
    assert site.values("d") == [2, 3, 4, 5, 6, 7]
    site.run("verify")
