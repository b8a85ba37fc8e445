"""What only the bridge does. Most other scenarios run against it too."""
import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from certificates import make_certificate
from history import Asker
from mishaps import befall
from other_brokers import PUBACK, Aedes, Gate
from site_under_test import NOWHERE, numbered, ringstore, timed
from stack.process import ROOT, free_port, wait_for
from wire import Publisher
PUBLISH_AT_QOS_1 = 0x32
UNLIMITED = ["max_queued_messages 0", "max_inflight_messages 0"]


@pytest.fixture(params=["5", "3.1.1", "aedes"])
def bridged(request, site):
    """Returns a function that configures a bridge to one kind of broker."""
    if request.param == "aedes":
        broker, version = site.serve(Aedes(site.folder)), "auto"
    else:
        broker, version = site.bare_broker(*UNLIMITED), request.param
    return lambda *types, **options: site.configure(*types, beside=broker,
                                                    protocol_version=version, **options)


def send(broker, messages, **how):
    with Publisher(broker.port) as publisher:
        assert publisher.publish(messages, **how) == len(messages)


def wait_for_last(site, device, value):
    wait_for(lambda: site.values(device)[-1:] == [value], f"{device} to reach {value}")


@pytest.mark.threads
def test_it_stores_answers_and_reports(site, bridged):
    bridge = bridged(live="true").start()
    live, asker = bridge.subscribe("ringstore/v1/live/d"), Asker(bridge)
    send(bridge, numbered("d", range(500)))
    assert json.loads(live.next().payload)["fields"] == {"v": 0}
    bridge.counters.wait_until_stored(500)
    assert asker.values("d", last=2) == [499, 498]
    assert re.search(r"Bridge broker1\n.*stored +500 ",
                     ringstore("status", "--broker", bridge.url).stdout, re.S)


def test_sigkill_under_load_loses_and_doubles_nothing(site, bridged, request):
    bridge = bridged().start()
    with ThreadPoolExecutor() as pool:
        for first in range(0, 6000, 2000):
            load = pool.submit(send, bridge, timed("d", range(first, first + 2000)))
            bridge.wait_for_counter("received", 1)
            bridge.kill()
            load.result()
            bridge.start()
    wait_for(lambda: len(set(site.values("d"))) == 6000, "every reading")
    bridge.stop()
    # Aedes lets new messages overtake those that it has queued.
    in_order = sorted if "aedes" in request.node.name else list
    assert in_order(site.values("d")) == list(range(6000))


def test_more_acks_are_lost_than_a_ring_holds(site, bridged):
    bridge = bridged(page_points=100, ring_pages=2)
    relay = Gate(bridge.port)
    bridge.options["broker"] = relay.url
    bridge.start()
    relay.loses_acks = True
    send(bridge, timed("d", range(3000)))
    wait_for_last(site, "d", 2999)
    bridge.kill()
    relay.loses_acks = False
    bridge.start().wait_for_counter("repeats", 3000)
    bridge.store(timed("d", [3000]))
    assert site.pages("d")[0]["end"] == 3001
    assert site.values("d") == list(range(2801, 3001))


@pytest.mark.parametrize("is_killed", [False, True], ids=["broken link", "kill"])
@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_untimed_readings_that_are_sent_again_are_stored_once(site, version, is_killed):
    broker = site.bare_broker(*UNLIMITED)
    relay = Gate(broker.port)
    bridge = site.broker(beside=broker, broker=relay.url, protocol_version=version)
    bridge.store(numbered("d", [1] * 5))
    relay.loses_acks = True
    send(bridge, numbered("d", [1] * 10))
    wait_for(lambda: len(site.values("d")) == 15, "the readings")
    if is_killed:
        bridge.kill()
    relay.hang_up()
    relay.loses_acks = False
    if is_killed:
        bridge.start()
    send(bridge, numbered("d", [1] * 5 + [2]))
    wait_for_last(site, "d", 2)
    assert site.values("d") == [1] * 20 + [2]
    bridge.wait_for_counter("repeats", 10)


class AckWatch(Gate):
    """Notes how often the bridge had synced when each acknowledgement came by."""

    def __init__(self, port, mishaps):
        super().__init__(port)
        self.mishaps = mishaps
        self.syncs = []
        self.delivered = 0

    def to_client(self, packet):
        self.delivered += packet[0] == PUBLISH_AT_QOS_1
        return packet

    def to_server(self, packet, client):
        if packet[0] >> 4 == PUBACK:
            self.syncs.append(self.mishaps.syncs_by_main_thread)
        return packet


@pytest.mark.unsanitized
def test_a_burst_is_synced_once_before_it_is_acknowledged(site):
    bridge = site.configure(beside=site.bare_broker(*UNLIMITED), journal_sync="1h")
    mishaps = befall(bridge)
    relay = AckWatch(bridge.port, mishaps)
    bridge.options["broker"] = relay.url
    bridge.start().store(numbered("d", [0]))
    wait_for(lambda: relay.syncs, "the first acknowledgement")
    for count in range(2, 12):
        before = mishaps.syncs_by_main_thread
        send(bridge, numbered("d", [count]))
        wait_for(lambda: len(relay.syncs) == count, "the acknowledgement")
        assert relay.syncs[-1] > before
    bridge.process.send_signal(signal.SIGSTOP)
    send(bridge, numbered("d", range(300)))
    wait_for(lambda: relay.delivered == 311, "the burst to wait in the socket")
    bridge.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(relay.syncs) == 311, "the acknowledgements")
    assert len(set(relay.syncs[11:])) < 10


@pytest.mark.unsanitized
def test_a_message_that_is_too_large_for_it_holds_up_no_other(site):
    bridge = site.broker(beside=site.bare_broker(*UNLIMITED), memory_max="32MiB")
    send(bridge, [("devices/d/data", bytes(100 << 20))] + numbered("d", [1]))
    wait_for_last(site, "d", 1)
    assert bridge.peak_mib < 32 + 16 and "no message over 8" in bridge.log


def test_a_stop_under_load_doubles_nothing_even_without_device_times(site):
    bridge = site.broker(beside=site.bare_broker(*UNLIMITED))
    bridge.stop()
    send(bridge, numbered("d", range(40000)))
    bridge.start().wait_for_counter("received", 1)
    assert bridge.stop() == 0
    bridge.start()
    wait_for_last(site, "d", 39999)
    assert site.values("d") == list(range(40000))


def test_a_retained_message_is_stored_once(site, bridged):
    bridge = bridged()
    send(bridge, numbered("before", [0]), retain=True)
    bridge.start().wait_for_counter("stored", 1)
    send(bridge, numbered("during", [0]), retain=True)
    bridge.wait_for_counter("stored", 2)
    bridge.stop()
    send(bridge, numbered("away", [0]), retain=True)
    bridge.start()
    send(bridge, numbered("last", [0]))
    wait_for_last(site, "away", 0)
    wait_for_last(site, "last", 0)
    bridge.stop()
    assert [site.values(device) for device in ("before", "during", "away")] == [[0]] * 3


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_it_returns_to_a_broker_that_has_lost_its_session(site, version):
    broker = site.bare_broker()
    bridge = site.broker(beside=broker, protocol_version=version)
    bridge.store(numbered("d", [0]), retain=True)
    bridge.stop()
    broker.stop()
    bridge.launch()
    bridge.wait_for_log("will connect again")
    bridge.send(signal.SIGSTOP)
    broker.start()
    send(broker, numbered("d", [0]), retain=True)
    before = bridge.log.count("subscribed to devices")
    bridge.send(signal.SIGCONT)
    wait_for(lambda: bridge.log.count("subscribed to devices") > before, "the subscription")
    send(broker, numbered("d", [1]))
    wait_for_last(site, "d", 1)
    assert site.values("d") == [0, 1]
    assert "has no session for this bridge" in bridge.log


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_it_renews_a_subscription_that_its_session_has_lost(site, version):
    bridge = site.broker(beside=site.bare_broker(), protocol_version=version)
    bridge.store(numbered("d", [0]), retain=True)
    bridge.stop()
    subprocess.run(["mosquitto_sub", "-p", str(bridge.port), "-h", "127.0.0.1", "-i", bridge.name,
                    "-c", "-U", "devices/+/data", "-t", "$SYS/broker/version", "-C", "1"],
                   check=True, capture_output=True)
    bridge.start()
    wait_for(lambda: bridge.log.count("subscribed to devices") == 2, "the subscription")
    bridge.store(numbered("d", [1]))
    assert site.values("d") == [0, 1]


def test_a_session_file_of_each_format_is_taken_up(site):
    bridge = site.configure(beside=site.bare_broker())
    del bridge.options["client_id"]
    bridge.journal.mkdir()
    shutil.copy(ROOT / "tests/golden/session/1.json", bridge.journal / "session.json")
    send(bridge, numbered("d", [0]), retain=True)
    bridge.launch()
    bridge.wait_for_log("subscribed to devices")
    send(bridge, numbered("d", [1]))
    wait_for_last(site, "d", 1)
    assert site.values("d") == [1]
    assert "as ringstore0123456789ab," in bridge.log


@pytest.mark.parametrize("size", [10, 12000], ids=["small", "above a segment"])
def test_a_full_journal_leaves_messages_with_the_broker(site, size):
    bridge = site.broker(beside=site.bare_broker(*UNLIMITED), mongodb_uri=NOWHERE,
                         journal_max="64KiB")
    count = 100000 // size // 5 + 10
    send(bridge, [("devices/d/data", {"v": v, "pad": "x" * size}) for v in range(count)])
    bridge.wait_for_log("is full")
    bridge.stop()
    bridge.options["mongodb_uri"] = site.uri
    bridge.start()
    wait_for_last(site, "d", count - 1)
    assert site.values("d") == list(range(count))


def test_overlapping_and_changing_types_store_each_message_once(site, bridged):
    types = [{"name": "a", "topic": "t/{device}/x"}, {"name": "b", "topic": "t/d/{device}"}]
    bridge = bridged(types).start()
    bridge.store([("t/d/x", 0)])
    bridge.options["types_file"].write_text(json.dumps({"types": [
        {"name": "a", "topic": "t/{device}/#"}]}))
    bridge.wait_for_log("subscribed to t/+/#")
    # The reply follows the end of the old subscription.
    Asker(bridge).ask("d", last=1)
    bridge.store([("t/d/x", 1), ("t/d/x/y", 2)])
    assert site.values("d") == [0, 1, 2]
    bridge.options["types_file"].write_text(json.dumps({"types": [
        {"name": "a", "topic": "t", "device": "username"}]}))
    bridge.wait_for_log("keeping the old types: the type a takes its device id")


def test_bridges_split_the_topics_and_each_answers_for_its_own(site):
    broker = site.bare_broker()
    types = [{"name": "t", "topic": "farm/{gateway}/{device}"}]
    north = site.broker(types, beside=broker, topic="farm/north/#")
    south = site.broker(types, beside=broker, topic=["farm/south/#", "farm/east/#"])
    north.store([("farm/north/n", 1)])
    south.store([("farm/south/s", 2), ("farm/east/e", 3)])
    north.stop()
    asker = Asker(north.start())
    for _ in range(2):
        assert [asker.values(device, last=5) for device in "nse"] == [[1], [2], [3]]
    assert asker.ask("nobody", last=1)["error"]["code"] == "unknown_device"


def test_it_warns_of_what_the_broker_drops(site):
    bridge = site.broker(beside=site.bare_broker("max_queued_messages 10", "sys_interval 1"))
    wait_for(lambda: b'"dropped": 0' in bridge.session(), "the count")
    bridge.stop()
    send(bridge, numbered("d", range(100)))
    bridge.start().wait_for_counter("broker_dropped", 1)
    assert "raise max_queued_messages" in bridge.log


def test_tls_with_a_client_certificate_and_a_password(site):
    certificate, key = make_certificate(site.folder)
    passwords = site.folder / "passwords"
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "me", "hunter2"], check=True)
    port = free_port()
    broker = site.bare_broker(f"listener {port} 127.0.0.1", f"cafile {certificate}",
                              f"certfile {certificate}", f"keyfile {key}", "max_queued_messages 0",
                              "require_certificate true", f"password_file {passwords}")
    right = dict(beside=broker, broker=f"mqtts://127.0.0.1:{port}", cafile=certificate,
                 cert=certificate, key=key, username="me", password="hunter2")
    for mistake, cause in [({"password": "hunter3"}, "Not authorized"),
                           ({"cafile": None}, "certificate verify failed"),
                           ({"cert": None, "key": None}, "will connect again")]:
        bridge = site.configure(**{**right, **mistake})
        bridge.launch()
        bridge.wait_for_log(cause)
        assert bridge.stop() == 0 and "hunter" not in bridge.log
    site.broker(**right).store(numbered("d", range(3000)))
    assert site.values("d") == list(range(3000))


def test_flags_beat_variables_and_those_beat_the_file(site):
    config = site.folder / "bridge.conf"
    config.write_text(f"\ufeff# mine\r\n\r\nmongodb_uri = {site.uri}\r\nDatabase=wrong\r\n"
                      "plugin_opt_page_points\t'5'\r\nring-pages 7\r\ninsecure false\r\n")
    bridge = site.configure(beside=site.bare_broker(), mongodb_uri=None, config=config)
    bridge.environment = {"RINGSTORE_DATABASE": "wrong", "RINGSTORE_RING_PAGES": "9",
                          "RINGSTORE_PORT": "hunter2"}
    bridge.start().store(numbered("d", [1]))
    datafifo = site.db.devices.find_one()["datafifo"]
    assert (datafifo["m"], datafifo["n"]) == (5, 9)
    assert "ignoring the variable RINGSTORE_PORT" in bridge.log and "hunter2" not in bridge.log


@pytest.mark.parametrize("arguments, line, variables, advice", [
    (["--preset=thingsboard"], "", {}, "from the publisher's client id"),
    (["--on-invalid=deny"], "", {}, "needs the plugin"),
    (["--max-packet-size=10"], "", {}, "from 1KiB to 256MiB"),
    (["-t", "$share/g/a"], "", {}, "out of order"),
    (["-t", "a/{device}"], "", {}, "is not a topic filter"),
    (["--cafile=/nonexistent"], "", {}, "--cafile: cannot read /nonexistent"),
    ([], "page_point 3", {}, "is --page-points"),
    ([], "password:hunter2", {}, "line 1: password: no such"),
    ([], "user bob", {}, "is --username"),
    ([], "preset tasmota # plugs", {}, "line 1: preset: put comments on a line of their own"),
    (["-t", "farm/north/#"], "", {}, "no type takes anything on farm/north/#"),
    ([], "brokr mqtt://127.0.0.1:1", {}, "line 1: brokr: no such"),
    ([], "", {"RINGSTORE_LIVE": "maybe"}, 'RINGSTORE_LIVE: "maybe" is not valid'),
])
def test_a_mistake_stops_the_start(tmp_path, arguments, line, variables, advice):
    (tmp_path / "conf").write_text(line)
    assert advice in ringstore(
        "bridge", "--broker=127.0.0.1:1", "--mongodb-uri", NOWHERE, "-c", tmp_path / "conf",
        "--journal-dir", tmp_path, *arguments, code=2, env={**os.environ, **variables}).stderr
