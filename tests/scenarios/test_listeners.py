"""How Mosquitto 2.1 loads plugins for some listeners or for all."""
import getpass
import re
import subprocess

import pytest

from history import Asker
from pictures import CAMERA, jpeg, stored_files
from site_under_test import numbered, ringstore
from stack.mosquitto import PLUGIN
from stack.process import Server, free_port, wait_for
from wire import Publisher
VERSION = re.search(r"version (\d+)\.(\d+)",
                    subprocess.run(["mosquitto", "-h"], capture_output=True, text=True).stdout)
needs_2_1 = pytest.mark.skipif(tuple(map(int, VERSION.groups())) < (2, 1),
                               reason="the stage sid has Mosquitto 2.1")
USE = "plugin_use store"
# The first lines, those under each of two listeners, the listeners that are stored, the warning.
WAYS = {
    "global": (f"per_listener_settings true\nglobal_plugin {PLUGIN}", ["", ""], [0, 1], None),
    "used by both": (f"plugin_load store {PLUGIN}", [USE, USE], [0, 1], None),
    "used by the last": (f"plugin_load store {PLUGIN}", ["", USE], [1], "has no plugin_use"),
    "used by the first": (f"plugin_load store {PLUGIN}", [USE, ""], [0], "has no plugin_use"),
}


def write_config(site, loading, uses, ports):
    config = site.folder / "listeners.conf"
    config.write_text(
        f"{loading}\nplugin_opt_mongodb_uri {site.uri}\nplugin_opt_database {site.db.name}\n"
        f"plugin_opt_journal_dir {site.folder}/journal\nuser {getpass.getuser()}\n" + "".join(
            f"listener {port} 127.0.0.1\nallow_anonymous true\n{use}\n"
            for port, use in zip(ports, uses)))
    return config


@needs_2_1
@pytest.mark.parametrize("way", WAYS)
def test_a_listener_is_stored_or_warned_of(site, way):
    loading, uses, stored, warning = WAYS[way]
    broker = Server(site.folder, "broker")
    ports = [free_port(), broker.port]
    broker.command = ["mosquitto", "-c", str(write_config(site, loading, uses, ports))]
    site.serve(broker)
    for number, port in enumerate(ports):
        with Publisher(port) as publisher:
            assert publisher.publish(numbered("d", [number])) == 1
    wait_for(lambda: site.values("d") == stored, stored)
    assert ("not stored" in broker.log) == bool(warning)
    assert not warning or f"listener {ports[1 - stored[0]]} 127.0.0.1 {warning}" in broker.log


@pytest.mark.parametrize("loading, uses, warning, code", [
    *((loading, uses, warning, 0) for loading, uses, _, warning in WAYS.values()),
    (f"plugin_load store {PLUGIN}", ["plugin_use other", ""], "has no plugin_use", 1),
    (f"plugin_load store {PLUGIN}", [USE, USE + "\nconnection edge"], "connection edge is", 0)])
def test_the_doctor_knows_these_ways(site, loading, uses, warning, code):
    report = ringstore("doctor", write_config(site, loading, uses, [1, 2]), code=code).stdout
    assert re.search(r"^ok +plugin ", report, re.M) and re.search(r"^ok +database ", report, re.M)
    assert warning in report if warning else "not stored" not in report


def test_the_packet_limit_is_named_and_can_be_raised(site):
    broker = site.configure([CAMERA]).start()
    assert "2,000,000 bytes" in ringstore("doctor", broker.config).stdout
    broker.settings.append("max_packet_size 4000000")
    broker.restart().store([("cam/c", jpeg(1, 3000000))])
    assert stored_files(site, "c") == [jpeg(1, 3000000)]
    assert "2,000,000 bytes" not in ringstore("doctor", broker.config).stdout


def test_a_broker_with_nothing_else_to_wake_it_replies(site):
    broker = site.broker(settings=["sys_interval 0"])
    broker.store(numbered("d", [1]))
    assert Asker(broker).values("d", last=1) == [1]
