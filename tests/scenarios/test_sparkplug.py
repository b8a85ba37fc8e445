"""Sparkplug B, from Eclipse's client and from payloads that are built by hand."""
import gzip
import json
import shutil
import struct
import time

import bson
import pytest

from alerting import Listener, add_rules
from edge_node import EdgeNode, birth, data, death, encode, metric, payload
from site_under_test import NOWHERE, flatten, ringstore
from stack.process import ROOT, wait_for
from wire import Publisher

T = 1747476000000


def fields(site, device):
    return [flatten(row) for row in site.rows(device)]


def wait_for_status(site, **wanted):
    wait_for(lambda: all(site.db.devices.find_one({"_id": {"$regex": f"(^|/){name}$"},
                                                   "status": status})
                         for name, status in wanted.items()), wanted)


def named(name, kind, value, **more):
    return {"name": name, "type": kind, "value": value, **more}


@pytest.mark.both_forms
def test_eclipses_client_as_the_edge_node(site):
    broker = site.broker(preset="sparkplug", sparkplug_rebirth="true")
    scalars = {"Int8": -5, "Int16": -300, "Int32": -70000, "UInt8": 250, "UInt16": 65000,
               "UInt32": 4000000000, "Float": 21.7, "Double": -0.125, "Boolean": True,
               "String": "on", "Text": "ü", "DateTime": T}
    motor = {"templateRef": "Motor", "isDefinition": False, "metrics": [named("rpm", "Int16", -9)],
             "parameters": [named("poles", "Int32", 4)]}
    table = {"numOfColumns": 2, "columns": ["id", "ok"], "types": ["Int32", "Boolean"],
             "rows": [[-1, True], [2, False]]}
    with EdgeNode(broker) as node:
        node.call("publishNodeBirth", {"timestamp": T, "metrics": [
            named("Node Control/Rebirth", "Boolean", False), named("Up.time", "Int32", 1, alias=1),
            named("Motor", "Template", {**motor, "templateRef": None, "isDefinition": True})]})
        node.call("publishDeviceBirth", "press", {"timestamp": T, "metrics": [
            *(named(f"In/{kind}", kind, value) for kind, value in scalars.items()),
            named("low", "Int64", {"long": str(-2**63)}), named("raw", "Bytes", {"bytes": "00ff"}),
            named("high", "UInt64", {"long": str(2**64 - 1)}), named("none", "Int32", None),
            named("m", "Template", motor), named("t", "DataSet", table),
            named("temp", "Int16", 0, alias=7)]})
        node.call("publishDeviceData", "press", {"timestamp": T + 2000, "metrics": [
            {"alias": 7, "type": "Int16", "value": -2},
            {"alias": 7, "type": "Int16", "value": -1, "timestamp": T + 1000,
             "isHistorical": True}]}, {"compress": True})
        broker.settle()
        assert fields(site, "plant/line") == [{"Up.time": 1}]
        assert fields(site, "plant/line/press") == [
            {**{f"In/{kind}": value for kind, value in scalars.items()}, "low": -2**63,
             "raw": "00ff", "high": str(2**64 - 1), "m.poles": 4, "m.rpm": -9, "t.id": [-1, 2],
             "t.ok": [True, False], "temp": 0}, {"temp": -1}, {"temp": -2}]
        assert site.db.rejects.count_documents({}) == 0

        node.call("publishNodeData", {"metrics": [{"alias": 99, "type": "Int8", "value": 1}]})
        assert node.hear() == ["Node Control/Rebirth", True]
        wait_for_status(site, line="on", press="on")
        # The plugin is not shown a will, so there the node says it itself.
        if site.form == "plugin":
            node.call("stop")
            wait_for_status(site, line="off")
    wait_for_status(site, line="off", press="off")


def test_a_historical_value_raises_no_alert(site):
    broker = site.broker(preset="sparkplug")
    add_rules(site, [broker], ("hot", "--field", "*temp", "--above", 8))
    wait_for(lambda: "checked against" in broker.log.rpartition("rules in force")[2], "the rules")
    listener = Listener(broker)
    now = int(time.time() * 1000)
    with EdgeNode(broker) as node:
        node.call("publishNodeBirth", {"timestamp": now, "metrics": [
            named("old temp", "Double", 20, isHistorical=True, timestamp=now - 30000),
            named("temp", "Double", 9, timestamp=now)]})
        assert listener.next()["field"] == "temp"


@pytest.mark.threads
@pytest.mark.both_forms
def test_births_outlive_the_journal_and_each_message_keeps_its_own(site):
    broker = site.broker(preset="sparkplug")
    broker.store([birth(0, 0, "a"), birth(0, 0, "x", device="d"), data(1, -1)])
    broker.kill()
    broker.restart(mongodb_uri=NOWHERE).publish([
        data(2, -2), data(2, 5, device="d"), birth(3, 1, "b"), data(4, -4),
        data(4, 6, device="d"), birth(5, 2, "c", "a"), data(6, 6), data(7, 7, alias=2)])
    wait_for(lambda: broker.counters["rejected"] == 1, "the data of a device that was not reborn")
    assert broker.stop() == 0
    broker.restart(mongodb_uri=site.uri).store([data(8, 8)])
    assert fields(site, "g/n") == [{"a": -1}, {"a": -2}, {"b": -4}, {"c": 6}, {"a": 7}, {"c": 8}]
    assert fields(site, "g/n/d") == [{"x": 5}]
    assert "alias 1" in site.db.rejects.find_one()["cause"]


def test_a_replay_uses_the_birth_of_its_time(site):
    strict = [{"extends": "sparkplug", "datatype": {"a": {"type": "number", "min": 0}}}]
    broker = site.broker(strict, on_invalid="deny")
    commands = broker.subscribe("spBv1.0/+/NCMD/+")
    broker.store([data(0, 1), death(0), data(1, -1), data(1, 9, device="d"), birth(2, 1, "a"),
                  birth(2, 1, "x", device="d"), data(3, -3), birth(4, 2, "b"), data(5, 5)])
    wait_for(lambda: site.db.births.count_documents({}) == 3, "the births")
    done = site.run("rejects", "--replay", "--preset", "sparkplug")
    assert "still rejected: 1" in done.stderr
    assert sorted(fields(site, "g/n"), key=str) == [{"a": -1}, {"a": -3}, {"b": 5}]
    assert fields(site, "g/n/d") == [{"x": 9}]
    assert commands.messages.empty()


def test_a_rebirth_is_asked_for_once_and_a_late_will_is_no_death(site):
    broker = site.broker(preset="sparkplug", sparkplug_rebirth="true", live="true")
    heard = broker.subscribe("spBv1.0/+/NCMD/+")
    heard.client.subscribe("ringstore/v1/status/#")
    broker.store([data(second, 1) for second in range(50)])
    broker.store([birth(60, 4, "a"), data(61, 1), death(3),
                  ("spBv1.0/g/DDEATH/n/d", payload(62))])
    assert [heard.next().topic for _ in range(2)] == ["spBv1.0/g/NCMD/n",
                                                      "ringstore/v1/status/g/n/d"]


def test_no_birth_explains_the_data_of_another_session(site):
    broker = site.broker(preset="sparkplug")
    broker.store([birth(0, 0, "a"), data(1, 1, device="d"), birth(2, 1, "a"),
                  birth(2, 1, "x", device="d"), death(1), data(3, 3)])
    broker.restart().store([data(4, 4), birth(5, 2, "b")])
    wait_for(lambda: site.db.births.count_documents({}) == 5, "the births and the death")
    assert "still rejected: 1" in site.run("rejects", "--replay", "--preset", "sparkplug").stderr
    assert fields(site, "g/n") + fields(site, "g/n/d") == [{"b": 3}, {"b": 4}]


def test_births_of_format_1(site):
    broker = site.configure(preset="sparkplug")
    broker.journal.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests/golden/births/1.bson", broker.journal / "births.bson")
    broker.start().store([data(1, -1, alias=2), data(1, -2, device="d")])
    assert fields(site, "g/n") + fields(site, "g/n/d") == [{"b": -1}, {"x": -2}]
    wait_for(lambda: site.db.births.count_documents({}) == 2, "the births")
    assert list(site.db.births.find().sort("_id")) == bson.decode_all(
        (ROOT / "tests/golden/births/1-collection.bson").read_bytes())
    broker.stop()
    (broker.journal / "births.bson").write_bytes(b"cut")
    broker.start().store([data(2, 1)])
    assert "must send their births again" in broker.log and site.db.rejects.find_one()


def check(*metrics, whole=None, born=None, code=0):
    done = ringstore("check", "--preset", "sparkplug", "-t", "spBv1.0/g/NDATA/n", "-f", "-",
                     *(["--birth", born] if born else []), code=code, encoding="latin-1",
                     input=(whole or payload(0, *metrics)).decode("latin-1"))
    return [json.loads(line)["fields"] for line in done.stdout.splitlines()], done.stderr


def test_arrays_and_signs():
    arrays = {22: ("b", [-1, 2]), 23: ("h", [-300]), 24: ("i", [-70000]), 25: ("q", [-2**63]),
              26: ("B", [255]), 27: ("H", [65535]), 28: ("I", [2**32 - 1]), 29: ("Q", [2**63 - 1]),
              30: ("f", [1.23, 89.341]), 31: ("d", [0.1]), 34: ("q", [T])}
    assert check(*(metric(str(kind), None, kind, struct.pack(f"<{len(items)}{code}", *items))
                   for kind, (code, items) in arrays.items()),
                 metric("bits", None, 32, b"\x09\0\0\0\x34\x80"),
                 metric("texts", None, 33, b"a\0\0bc\0"), metric("short", None, 1, 251),
                 metric("long", None, 1, 2**32 - 5), metric("outgrown", None, 5, 300))[0] == [
        {**{str(kind): items for kind, (_, items) in arrays.items()}, "texts": ["a", "", "bc"],
         "bits": [False, False, True, True, False, True, False, False, True], "short": -5,
         "long": -5, "outgrown": 300}]


def test_a_bad_metric_loses_nothing_else(tmp_path):
    good = metric("good", value=1.5)
    for bad, cause in [(metric("a", None, 23, b"odd"), "no array"), (metric(value=1), "no name"),
                       (metric("a", None, 12, b"\xff", at=15), "UTF-8"),
                       (metric("a", value=200), "BIRTH"), (metric(alias=1, value=1), "alias 1")]:
        points, message = check(bad, good, code=1)
        assert points == [{"good": 1.5}] and cause in message
    (tmp_path / "birth").write_bytes(payload(0, metric("a", 1, 1), metric(
        "m", 2, 19, encode({2: metric("v", None, 2)}), at=18)))
    assert check(metric(alias=1, value=200), metric(alias=2, value=encode(
        {2: metric("v", value=65535)}), at=18), born=tmp_path / "birth")[0] == [
            {"a": -56, "m.v": -1}]


def test_large_and_hostile_payloads():
    points, _ = check(*(metric(f"tag/{number}", value=1.5) for number in range(5000)))
    assert [len(point) for point in points] == [2000, 2000, 1000]
    history = [metric("v", value=v, time=T + int(v)) for v in (1.0, 2.0)]
    assert check(metric("t", value=encode({2: history}), at=18))[0] == [{"t.v": 1}, {"t.v": 2}]
    nested = metric("v", value=1.5)
    for _ in range(2000):
        nested = metric("t", value=encode({2: nested}), at=18)
    assert "nested too deeply" in check(nested, code=1)[1]
    assert "cut short" in check(whole=payload(0, metric("v", value=1.5))[:-2], code=1)[1]
    bomb = encode({4: "SPBV1.0_COMPRESSED", 5: gzip.compress(bytes(50_000_000))})
    assert "more than the limit" in check(whole=bomb, code=1)[1]


def with_quality(code, value):
    return encode({1: "v", 4: 10, 13: value, 9: encode({1: "Quality", 2: encode({1: 3, 3: code})})})


def test_a_value_of_bad_quality_is_none(site):
    broker = site.broker(preset="sparkplug")
    broker.store(("spBv1.0/g/NDATA/n", payload(second, with_quality(code, float(second))))
                 for second, code in enumerate([192, 0, 500, 192, 500]))
    assert [row.get("v") for row in site.rows_and_markers("g/n")] == [0, None, 3, None]


def test_a_gap_in_seq_asks_for_a_birth_and_a_lost_node_goes_off(site):
    broker = site.broker(preset="sparkplug", sparkplug_rebirth="true")
    commands = broker.subscribe("spBv1.0/g/NCMD/n")
    messages = [birth(0, 1, "a"), birth(0, 1, "a", device="d"), data(1, 1), data(2, 2, device="d"),
                data(3, 3), data(4, 4)]
    numbered = [(topic, body + encode({3: seq}))
                for (topic, body), seq in zip(messages, [253, 254, 255, 0, 1, 3])]
    with Publisher(broker.port, client_id="node") as node:
        node.publish(numbered[:-1])
        wait_for(lambda: len(site.rows("g/n")) == 2, "its data")
        wait_for_status(site, n="on", d="on")
        assert "are missing" not in broker.log
        node.publish(numbered[-1:])
        assert b"Node Control/Rebirth" in commands.next().payload
        broker.wait_for_log("seq 3 follows 1")
    wait_for_status(site, n="off", d="off")
