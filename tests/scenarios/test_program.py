"""The ringstore program: help, exit codes, status, simulate and verify."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from site_under_test import NOWHERE, numbered, ringstore
from stack.mosquitto import PROGRAM


def test_every_command_has_help_with_an_example():
    commands = re.findall(r"^  (\w+) ", ringstore("--help").stdout, re.M)
    assert len(commands) >= 5
    for command in commands:
        assert f"Example:\n  ringstore {command}" in ringstore(command, "--help").stdout


@pytest.mark.parametrize("arguments, code, advice", [
    (["stats"], 2, "unknown command"),
    (["status", "--brokr", "x"], 2, "unknown flag --brokr"),
    (["simulate", "--qos=3"], 2, "from 0 to 2"),
    (["simulate", "--step", "1s"], 2, "needs a --count"),
    (["status", "--broker", "http://127.0.0.1"], 2, "is not like mqtt://"),
    (["status", "--broker", "mqtt://127.0.0.1:1"], 3, "Connection refused"),
    (["init", "--mongodb-uri", NOWHERE + "/?serverSelectionTimeoutMS=100"], 3, "MongoDB"),
])
def test_mistakes_get_advice_and_an_exit_code(arguments, code, advice):
    assert advice in ringstore(*arguments, code=code).stderr


@pytest.mark.threads
@pytest.mark.parametrize("qos", [0, 1, 2])
@pytest.mark.both_forms
def test_the_simulated_fleet_is_stored_and_counted(site, qos):
    broker = site.broker()
    ringstore("simulate", "--broker", broker.url, "--devices", 10, "--count", 5000, "--rate", 0,
              "--qos", qos)
    broker.counters.wait_until_stored(5000)
    assert len(site.rows("weather-0001")) == len(site.rows("tracker-0010")) == 500
    assert all(-30 < row["temp"] < 45 for row in site.rows("weather-0001"))
    status = ringstore("status", "--broker", broker.url).stdout
    assert re.search(r"database +up", status) and re.search(r"stored +5000", status)


@pytest.mark.both_forms
def test_status_fails_while_the_database_is_down(site):
    broker = site.broker(mongodb_uri=NOWHERE + "/?serverSelectionTimeoutMS=100")
    broker.wait_for_database("down")
    assert "MongoDB is down" in ringstore("status", "--broker", broker.url, code=1).stderr


def test_verify_finds_each_kind_of_damage(site):
    damage = {
        "count": ({"$set": {"count": 2}}, "do not fit a ring"),
        "cut": ({"$pop": {"data": 1}}, "it holds 2 points"),
        "value": ({"$set": {"data.0.v": 99}}, "summary does not match"),
        "bounds": ({"$unset": {"time_max": 1}}, "outside time_min and time_max"),
        "stale": ({"$set": {"end": 5, "count": 2}, "$pop": {"data": 1}, "$unset": {"summary": 1}},
                  "need it to reach 6"),
    }
    site.broker(page_points=3).store(
        message for device in [*damage, "sound"] for message in numbered(device, range(10)))
    for device, (change, _) in damage.items():
        site.db.pages.update_one({"device": device, "pn": 1}, change)
    report = site.run("verify", code=1).stdout
    for device, (_, finding) in damage.items():
        assert re.search(f"device {device}: .*{finding}", report)
    assert "1 devices, 4 pages and 10 points: 0 problems" in site.run("verify", "sound").stdout


def test_commands_take_the_variables_only_when_told_to(site):
    variables = {**os.environ, "RINGSTORE_MONGODB_URI": site.uri, "RINGSTORE_PASSWORD": "hunter22",
                 "RINGSTORE_DATABASE": site.db.name}
    ringstore("user", "list", "--mongodb-uri", site.uri,
              env={**variables, "RINGSTORE_DATABASE": "$"})
    variables["RINGSTORE_ALL_COMMANDS"] = "true"
    assert "Password: " in ringstore("user", "add", "bob", env=variables).stdout
    assert site.db.users.distinct("_id") == ["bob"]
    broker = site.broker(flush_interval="1h")
    broker.publish([("devices/d/data", 7)])
    assert '"v":7' in ringstore("query", "d", "--broker", broker.url, env=variables).stdout


@pytest.mark.both_forms
def test_the_drivers_counters_leave_no_file_for_a_kill_to_strand(site):
    broker = site.broker()
    broker.store([("devices/d/data", {"n": 1})])
    assert f"/dev/shm/mongoc-{broker.process.pid} (deleted)" in Path(
        f"/proc/{broker.process.pid}/maps").read_text()


def test_a_file_of_counters_that_another_process_left_brings_no_warning():
    done = subprocess.run(["sh", "-c", 'touch /dev/shm/mongoc-$$ && exec "$0" --version', PROGRAM],
                          capture_output=True, text=True, check=True)
    assert done.stdout.startswith("ringstore ") and not done.stderr
