"""Bad messages get a cause and cost nothing else; bad settings stop the start."""
import json

import pytest

from site_under_test import NOWHERE, numbered
from wire import Publisher

RANGED = [{"name": "t", "topic": "devices/{device}/data",
           "datatype": {"v": {"type": "number", "max": 70}}}]


@pytest.mark.threads
@pytest.mark.both_forms
def test_an_undecodable_payload_is_delivered_kept_and_logged_once(site):
    broker = site.broker()
    subscriber = broker.subscribe("devices/#")
    broker.store([("devices/d/data", b'{"v": \xff')] * 50 + numbered("d", [1]))
    assert subscriber.next().payload == b'{"v": \xff'
    assert site.values("d") == [1]
    reject = site.db.rejects.find_one()
    assert (reject["topic"], reject["payload"]) == ("devices/d/data", b'{"v": \xff')
    assert "UTF-8" in reject["cause"]
    assert site.db.rejects.count_documents({}) == broker.counters["rejected"] == 50
    assert broker.log.count("rejected a message") == 1


def test_a_bad_field_is_left_out_and_its_message_kept(site):
    broker = site.broker(RANGED)
    broker.store([("devices/d/data", {"v": 85, "other": 1})])
    assert [list(row) for row in site.rows("d")] == [["time", "other"]]
    assert site.db.rejects.find_one({"partial": True})["payload"] == b'{"v": 85, "other": 1}'
    assert broker.counters["fields_rejected"] == 1


@pytest.mark.threads
def test_deny_refuses_an_invalid_message(site):
    broker = site.broker(RANGED, on_invalid="deny")
    subscriber = broker.subscribe("#")
    with Publisher(broker.port, version=5) as publisher:
        publisher.publish(numbered("d", [85, 20]))
    assert publisher.reasons == [0x87, 0]
    assert subscriber.next().payload == b'{"v": 20}'
    broker.counters.wait_until_stored(2)
    assert site.values("d") == [20]


@pytest.mark.both_forms
def test_limits(site):
    broker = site.broker(max_payload="2KiB", max_devices=2)
    broker.store(numbered("a", [1]) + numbered("b", [1]))
    broker.store(numbered("c", [1]) + numbered("x" * 257, [1]) + numbered("", [1])
                 + [("devices/a/data", {"v": "x" * 3000})] + numbered("a", [2]))
    causes = " ".join(reject["cause"] for reject in site.db.rejects.find())
    for cause in ("max_devices", "limit of 256 bytes", "id is empty", "max_payload"):
        assert cause in causes
    assert site.db.rejects.find_one({"device": "c"})["payload"] == b'{"v": 1}'
    assert site.db.devices.count_documents({}) == 2
    assert site.values("a") == [1, 2]


@pytest.mark.parametrize("ids", [1, 1600], ids=["one device", "one client with many devices"])
def test_a_flood_of_rubbish_pushes_out_only_its_own(site, ids):
    broker = site.broker()
    broker.store([("devices/quiet/data", f"{{{number}") for number in range(20)])
    broker.store([(f"devices/loud{number % ids}/data", f"{{{number} " + "x" * 50000)
                  for number in range(1600)], client_id="loud")
    assert site.db.rejects.count_documents({"device": "quiet"}) == 20
    kept = [int(reject["payload"][1:].split()[0])
            for reject in site.db.rejects.find({"client_id": "loud"})]
    assert sorted(kept) == list(range(1600 - len(kept), 1600)) and 1000 < len(kept) < 1342
    assert broker.counters["rejects_evicted"] == 1600 - len(kept)


def test_a_large_batch_is_stored_or_kept_whole_for_a_replay(site):
    def batch(count):
        return json.dumps([{"ts": 1700000000 + v, "v": v, "s": "x" * 1000} for v in range(count)])

    site.broker().store([("devices/a/data", batch(1250)), ("devices/b/data", batch(9000))])
    assert site.values("a") == list(range(1250))
    assert site.db.rejects.find_one()["payload"] == batch(9000).encode()
    site.run("rejects", "--replay")
    assert site.values("b") == list(range(9000))


def test_the_largest_points_fill_a_page(site):
    broker = site.broker(page_points=100)
    broker.store(numbered("d", ["x" * 157000] * 99))
    broker.store(numbered("d", ["y" * 157000, "z" * 158000]))
    assert site.pages("d")[0]["count"] == 100
    assert "limit with 100 points" in site.db.rejects.find_one()["cause"]


@pytest.mark.parametrize("options, advice", [
    ({"page_point": 3}, "plugin_opt_page_point: no such option; did you mean page_points?"),
    ({"journal_max": "lots"}, 'plugin_opt_journal_max: "lots" is not valid; use a size from'),
    ({"flush_interval": "5"}, "use a time from 0ms to 1d (the default is 1s)"),
    ({"on_full": "block"}, "use disconnect or drop"),
    ({"ring_pages": [1, 2]}, "given twice"),
    ({"database": "a.b"}, 'database: "a.b" is not valid'),
    ({"id_ranges": "n,g"}, '"g" is out of order'),
    ({"mongodb_uri": "localhost"}, "write it as mongodb://host:27017"),
    ({"mongodb_uri": "mongodb://me:hunter2@x@127.0.0.1"}, "percent-encoded"),
    ({"mongodb_uri": "mongodb://me:12/hunter2@127.0.0.1"}, "percent-encoded"),
    ({"types_file": "/nonexistent.json"}, "cannot read /nonexistent.json: No such file"),
    ({"types": [{"name": "t", "topic": "a/+"}]},
     'types.json: line 1: type 1 (t): "topic" must say'),
    ({"journal_dir": "/proc/ringstore"}, "journal_dir: cannot create /proc/ringstore"),
    ({"settings": ["per_listener_settings true"]}, "line 1: per_listener_settings true"),
])
def test_a_bad_setting_stops_the_start(site_on, options, advice):
    log = site_on(NOWHERE).configure(**options).refusal()
    assert advice in log
    assert "hunter2" not in log


@pytest.mark.both_forms
def test_a_journal_in_use_stops_the_start(site):
    assert "in use by another" in site.configure(journal_dir=site.broker().journal).refusal()


@pytest.mark.both_forms
def test_options_may_be_quoted_and_the_uri_kept_in_a_file(site):
    (site.folder / "uri").write_text(site.uri + "\r\n")
    site.broker(mongodb_uri=None, mongodb_uri_file=f'"{site.folder}/uri"  ',
                on_full="DROP").store(numbered("d", [1]))
    assert site.values("d") == [1]
