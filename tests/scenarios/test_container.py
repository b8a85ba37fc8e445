"""The compose file, and the image as tests/roots/run makes it."""
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from image import Container, Image
from stack.mongodb import Mongod
from stack.process import ROOT, Server, wait_for

pytestmark = pytest.mark.unsanitized
LOG_IN = """import sys, urllib.request
urllib.request.urlopen(urllib.request.Request("http://127.0.0.1:8080/api/v1/login",
    sys.argv[1].encode(), {"Content-Type": "application/json"}))
assert b"<html" in urllib.request.urlopen("http://127.0.0.1:8080/").read()"""


def test_the_compose_file_is_valid_and_opens_no_more_than_it_must():
    import yaml  # docker-compose brings it
    services = yaml.safe_load(subprocess.check_output(
        ["docker-compose", "-f", ROOT / "compose.yaml", "config"]))["services"]
    assert "ports" not in services["mongodb"] and list(services["mongodb"]["networks"]) == [
        "database"]
    assert "127.0.0.1" in str(services["ringstore"]["ports"][1])
    assert list(services["ringstore"]["environment"]) == ["RINGSTORE_MONGODB_URI"]


def test_the_compose_file_for_small_machines_founds_its_replica_set(tmp_path):
    import yaml
    mongodb = yaml.safe_load(subprocess.check_output(
        ["docker-compose", "-f", ROOT / "compose.yaml", "-f", ROOT / "compose.small.yaml",
         "config"]))["services"]["mongodb"]
    assert mongodb["image"].startswith("mongo:4.4") and "ports" not in mongodb
    old = ROOT / ".tools/mongodb4.2/bin"
    if not (old / "mongo").exists():
        pytest.skip("needs the shell of conda-forge's MongoDB 4.2")
    mongod = Mongod(tmp_path, flags=["--replSet", "ringstore"])
    mongod.command[0] = str(old / "mongod")
    mongod.start()
    _, shell, *flags, script = mongodb["healthcheck"]["test"]
    try:
        wait_for(lambda: subprocess.run([old / shell, mongod.address, *flags, script.replace(
            "mongodb:27017", mongod.address)]).returncode == 0, "a primary")
        assert mongod.is_primary()
    finally:
        mongod.kill()


@pytest.fixture(scope="module")
def image():
    if not os.environ.get("IMAGE_ROOT"):
        pytest.skip("the stages trixie and sid run it")
    return Image(Path(os.environ["IMAGE_ROOT"]))


@pytest.fixture
def stack(image, tmp_path):
    """A container with an empty volume, and its MongoDB. Neither is started."""
    holder = Server(tmp_path, "network")
    holder.command = ["unshare", "--net", "sh", "-c", "ip link set lo up; echo up; exec sleep 1d"]
    holder.launch()
    wait_for(lambda: "up" in holder.log, "the network")
    network = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    mongod = Mongod(tmp_path)
    mongod.command = network + mongod.command
    container = Container(tmp_path, image, network, RINGSTORE_MONGODB_URI=mongod.uri)
    yield container, mongod
    for server in (container, mongod, holder):
        server.kill()
    print(container.log)
    for path in (image.root / "data").iterdir():
        (shutil.rmtree if path.is_dir() else os.remove)(path)


def start(container):
    container.launch()
    wait_for(container.is_healthy, "health")


def publishes(container, *login):
    return container.execute("mosquitto_pub", "-h", "127.0.0.1", "-q", "1", "-t", "devices/d/data",
                             "-m", '{"v": 1}', *login).returncode == 0


def logs_in(container, password):
    login = json.dumps({"user": "admin", "password": password})
    return subprocess.run([*container.network, sys.executable, "-c", LOG_IN, login]).returncode == 0


def test_the_first_start_draws_logins_and_the_volume_keeps_the_journal(stack):
    container, mongod = stack
    container.variables.update(RINGSTORE_PAGE_POINTS="7", RINGSTORE_PORT="tcp://secret")
    assert not container.is_healthy()
    start(container)
    assert Path(f"/proc/{container.pid}/status").read_text().split("Uid:")[1].split()[0] == "1883"

    def password(kind):
        logins = container.execute("cat", "/data/first-logins").stdout
        return next(line.split()[2] for line in logins.splitlines() if line.startswith(kind))

    login = ["-u", "devices", "-P", password("broker")]
    assert not publishes(container) and publishes(container, *login)
    container.send(signal.SIGSTOP)
    assert not container.is_healthy()
    container.kill()
    start(container)
    mongod.launch()
    wait_for(lambda: "the console's first login" in container.log, "the admin")
    assert logs_in(container, password("console")) and not logs_in(container, "admin")
    assert publishes(container, *login)
    assert container.execute("ringstore", "doctor").returncode == 0
    assert container.execute("ringstore", "status", *login).returncode == 0
    assert container.stop() == 0
    assert container.execute("ringstore", "query", "d", "--last", "5", "--format", "jsonl"
                             ).stdout.count('"v":1') == 2
    assert '"m":7' in container.execute("ringstore", "device", "show", "d", "--format", "jsonl"
                                        ).stdout
    assert "ignoring the variable RINGSTORE_PORT" in container.log
    assert not any(text in container.log for text in (login[3], password("console"), "secret"))


def test_the_broker_is_open_only_to_those_who_are_named(stack):
    container, _ = stack
    for user, password in [("a", "old"), ("b", "two words:$x"), ("a", "new")]:
        container.variables.update(RINGSTORE_USERNAME=user, RINGSTORE_PASSWORD=password)
        container.kill()
        start(container)
    assert [publishes(container, "-u", user, "-P", password) for user, password in [
        ("a", "old"), ("a", "new"), ("b", "two words:$x")]] == [False, True, True]
    container.variables["RINGSTORE_ALLOW_ANONYMOUS"] = "true"
    container.kill()
    start(container)
    assert publishes(container)


@pytest.mark.parametrize("name, value, advice", [
    ("MONGODB_URI", "", "set RINGSTORE_MONGODB_URI"),
    ("ZONE", "UTC\nallow_anonymous true", "RINGSTORE_ZONE must be one line"),
    ("ALLOW_ANONYMOUS", "no", "is true or false"),
    ("USERNAME", "me", "go together"),
    ("PAGE_POINTS", "many", '"many" is not valid')])
def test_a_mistake_stops_the_start(stack, name, value, advice):
    container, _ = stack
    container.variables[f"RINGSTORE_{name}"] = value
    container.launch()
    assert container.process.wait(60) != 0 and advice in container.log
