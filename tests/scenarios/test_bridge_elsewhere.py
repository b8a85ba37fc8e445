"""The bridge beside brokers that offer less than Mosquitto, or deliver in other ways."""
import ssl
import subprocess

import pytest

from certificates import make_certificate
from history import Asker
from other_brokers import Aedes, Gate
from pictures import CAMERA, jpeg
from site_under_test import numbered, ringstore, timed
from stack.mosquitto import PROGRAM
from stack.process import wait_for
from wire import Publisher
UNLIMITED = ["max_queued_messages 0", "max_inflight_messages 0"]
NO_IDENTIFIERS = b"\x29\0"
CROSSING = [{"name": "a", "topic": "t/{device}/x"}, {"name": "b", "topic": "t/d/{device}"}]


def behind(site, *settings, types=None, tls=None, ways=(), **options):
    """A bridge that is not started yet, and its gate."""
    broker = site.bare_broker(*UNLIMITED, *settings)
    gate = Gate(broker.port, tls)
    vars(gate).update(ways)
    return site.configure(types, beside=broker, broker=gate.url, **options), gate


def send(bridge, messages, **how):
    with Publisher(bridge.port) as publisher:
        assert publisher.publish(messages, **how) == len(messages)


def test_it_falls_back_when_version_5_gets_no_answer_and_returns_to_it(site):
    bridge, gate = behind(site, ways={"closes_on_version_5": True})
    bridge.start().store(numbered("d", [1]))
    assert "with MQTT 3.1.1\n" in bridge.log and site.values("d") == [1]
    gate.closes_on_version_5 = False
    gate.hang_up()
    bridge.wait_for_log("with MQTT 5\n")


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize("topic", [None, ["zigbee2mqtt/#", "+/sensor/+/state"]])
def test_presets_need_no_filter_that_stock_rules_deny(site, topic, version):
    bridge, _ = behind(site, ways={"denied": ["#", "+/#"]}, preset="esphome,zigbee2mqtt",
                       topic=topic, protocol_version=version)
    bridge.start().store([("zigbee2mqtt/lamp", {"v": 1}), ("node/sensor/v/state", 2)])
    assert [site.values("lamp"), site.values("node")] == [[1], [2]]
    assert "+/#" not in bridge.log


@pytest.fixture(params=["identifiers", "5 without", "3.1.1 copies", "3.1.1 once", "aedes"])
def crossing(request, site):
    """A bridge with two filters that overlap."""
    kind = request.param
    if kind == "aedes":
        return site.configure(CROSSING, beside=site.serve(Aedes(site.folder)))
    return behind(site, f"allow_duplicate_messages {str('copies' in kind).lower()}", types=CROSSING,
                  ways={"offers": NO_IDENTIFIERS * (kind == "5 without"), "denied": ["t/+/+"]},
                  protocol_version="3.1.1" if "3.1.1" in kind else "5")[0]


def test_copies_are_dropped_and_repeated_readings_kept(site, crossing, request):
    def wait_for_last(value):
        wait_for(lambda: value in site.values("d"), value)

    send(crossing, [("t/d/x", 0)], retain=True)
    crossing.start().wait_for_log("subscribed to t/+/")
    wait_for_last(0)
    live = [1, 1, 1, 2, 1, 1, 3]
    send(crossing, [("t/d/x", v) for v in live])
    wait_for_last(3)
    crossing.stop()
    queued = [3, 3] + [v // 3 for v in range(12, 3000)] + [-1]
    send(crossing, [("t/d/x", v) for v in queued])
    crossing.start().wait_for_counter("received", 1)
    crossing.restart()
    wait_for_last(-1)
    crossing.stop()
    # Aedes does not keep the order.
    in_order = sorted if "aedes" in request.node.name else list
    assert in_order(site.values("d")) == in_order([0] + live + queued)


@pytest.mark.parametrize("version, told", [("5", False), ("3.1.1", True)])
def test_replies_are_shortened_to_the_packet_size(site, version, told):
    types = [CAMERA, {"name": "plain", "topic": "devices/{device}/data"}]
    bridge, gate = behind(site, *["max_packet_size 4096"] * (not told), types=types,
                          ways={"packet_max": 4096}, protocol_version=version,
                          max_packet_size="4KiB" if told else None)
    bridge.start().store(timed("d", range(500)) + [("cam/c", jpeg(1, 3000))] + [
        ("devices/wide/data", {name: "x" * 3000}) for name in "ab"])
    asker = Asker(bridge)
    assert asker.values("d", last=500) == list(range(500))[::-1]
    assert len(asker.all("d", {"every": "1s"}, "buckets")) == 500
    assert "packet size" in asker.ask("wide", latest=True)["error"]["message"]
    assert ringstore("query", "d", "--after", -1, "--format", "jsonl", "--broker", bridge.url
                     ).stdout.count("\n") == 500
    assert subprocess.check_output([PROGRAM, "media", "get", "c", site.rows("c")[0]["image"]["id"],
                                    "--broker", bridge.url]) == jpeg(1, 3000)
    assert gate.connections == 1


@pytest.mark.parametrize("version", ["auto", "3.1.1"])
def test_a_broker_without_retained_messages(site, version):
    types = [{"name": "t", "topic": "devices/{device}/data", "datafifo": {"interval": "1h"}}]
    bridge = site.broker(types, beside=site.bare_broker("retain_available false"), live="true",
                         protocol_version=version)
    status = bridge.subscribe("ringstore/v1/status/d")
    bridge.store(numbered("d", [1]))
    assert status.next().payload == b"on"
    assert "Bridge broker1" in ringstore("status", "--broker", bridge.url).stdout
    assert "will connect again" not in bridge.log


def test_a_broker_with_qos_0_and_short_sessions(site):
    bridge, _ = behind(site, ways={"offers": b"\x24\0\x11\0\0\x0e\x10"})
    bridge.start().store(numbered("d", [1]))
    assert Asker(bridge).values("d", last=1) == [1]
    assert "for only 1h" in bridge.log


def test_a_broker_that_minds_sys_is_asked_once(site):
    bridge, gate = behind(site, ways={"closes_on_sys": True})
    bridge.start().store(numbered("d", [1]))
    bridge.restart().store(numbered("d", [2]))
    assert site.values("d") == [1, 2] and gate.connections == 3


def test_aws_gets_alpn_and_no_question_about_sys(site):
    certificate, key = make_certificate(site.folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.set_alpn_protocols(["x-amzn-mqtt-ca"])
    bridge, gate = behind(site, tls=tls, ways={"closes_on_sys": True, "offers": NO_IDENTIFIERS},
                          cafile=certificate, alpn="x-amzn-mqtt-ca")
    bridge.start().store(numbered("d", [1]))
    assert gate.protocols == ["x-amzn-mqtt-ca"]
    assert "Bridge" in ringstore("status", "--broker", gate.url, "--cafile", certificate,
                                 "--alpn", "x-amzn-mqtt-ca").stdout


def test_the_doctor_checks_a_bridges_file(site):
    gate = Gate(site.bare_broker().port)
    config = site.folder / "bridge.conf"
    sound = (f"broker = {gate.url}\nmongodb-uri {site.uri}\ndatabase {site.db.name}\n"
             f"journal_dir {site.folder}/journal\nusername me\npassword hunter2\n")
    config.write_text(sound)
    assert "it grants devices/+/data" in ringstore("doctor", config).stdout
    gate.denied = ["ringstore/v1/get/#"]
    for text, finding in [(sound, "it refuses ringstore/v1/get/#"),
                          (sound + "page_point 3", "is --page-points"),
                          (sound + "preset thingsboard", "from the publisher's"),
                          (sound + "topic farm/#", "no type takes anything"),
                          (sound.replace(gate.url, "127.0.0.1:1"), "Fix: start the broker")]:
        config.write_text(text)
        report = ringstore("doctor", config, code=1).stdout
        assert finding in report and "hunter2" not in report
