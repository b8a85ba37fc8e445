"""Runs MongoDB, Mosquitto with ringstore, and a simulated fleet, until Ctrl-C."""
import argparse
import contextlib
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional

from stack.counters import Counters
from stack.mongodb import ReplicaSet
from stack.mosquitto import PROGRAM, Mosquitto
from stack.process import ROOT, free_port, wait_for

DATABASE = "ringstore_demo"
DEVICES = 10
HISTORY = 3600 * DEVICES
PICTURES = 12


def start_database(folder: Path, clean_up: contextlib.ExitStack) -> str:
    print("Starting a private MongoDB")
    replica_set = ReplicaSet(folder)
    clean_up.callback(replica_set.kill)
    replica_set.start()
    return replica_set.members[0].uri


def add_admin(uri: str) -> str:
    """Returns its new password."""
    password = secrets.token_urlsafe(12)

    def try_to(action: str) -> bool:
        return subprocess.run(
            [PROGRAM, "user", action, "admin", "--role", "admin", "--password", "-",
             "--mongodb-uri", uri, "--database", DATABASE],
            input=password, text=True, capture_output=True).returncode == 0

    if not try_to("add") and not try_to("change"):
        raise RuntimeError("the user admin cannot be added")
    return password


def start_fleet(broker: Mosquitto, counters: Counters,
                clean_up: contextlib.ExitStack) -> subprocess.Popen[bytes]:
    simulate = [str(PROGRAM), "simulate", "--broker", broker.url,
                "--topic", "farm/north/{kind}/{device}"]
    stations = [*simulate, "--devices", str(DEVICES), "--head-start", "1h"]
    camera = [*simulate, "--devices", "1", "--kind", "camera"]
    print("Publishing an hour of readings and a day of pictures", flush=True)
    subprocess.run([*camera, "--count", str(PICTURES), "--step", "2h"], check=True,
                   stdout=subprocess.DEVNULL)
    for command in ([*camera, "--rate", "0.1"], stations):
        fleet = clean_up.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        clean_up.callback(fleet.terminate)
    wait_for(lambda: counters["stored"] >= HISTORY + PICTURES, counters)
    return fleet


def raise_alert(broker: Mosquitto, counters: Counters, uri: str) -> None:
    print("Letting a freezer get warm", flush=True)
    alert = [str(PROGRAM), "alert", "--mongodb-uri", uri, "--database", DATABASE]
    subprocess.run([*alert, "remove", "thawing"], capture_output=True)
    subprocess.run([*alert, "add", "thawing", "--device", "freezer", "--field", "temp",
                    "--above", "-15"], check=True, capture_output=True)

    def is_raised() -> bool:
        subprocess.run(["mosquitto_pub", "-p", str(broker.port), "-t", "devices/freezer/data",
                        "-m", '{"temp": -3}'], check=True)
        return counters["alerts_firing"] > 0

    wait_for(is_raised, "the alert")


def show_commands(broker: Mosquitto, uri: str) -> None:
    program = shlex.quote(str(PROGRAM))
    mongodb = shlex.quote("YOUR_URI" if "@" in uri else uri)
    print(f"""
The fleet goes on publishing. In another terminal, try:

  mosquitto_sub -p {broker.port} -t 'farm/+/weather/+' -v -C 5
  mosquitto_pub -p {broker.port} -q 1 -t devices/mine/data -m '{{"temp": 21.5}}'
  {program} query tracker-0005 --last 5 --broker {broker.url}
  {program} media export camera-0001 pictures --broker {broker.url}
  {program} status --broker {broker.url}
  {program} alert firing --mongodb-uri {mongodb} --database {DATABASE}
  {program} verify --mongodb-uri {mongodb} --database {DATABASE}

The broker's configuration is {broker.config}, and its log is beside it.
Ctrl-C stops it all and cleans up.""")


def run(uri: Optional[str], clean_up: contextlib.ExitStack) -> None:
    folder = Path(clean_up.enter_context(tempfile.TemporaryDirectory(prefix="ringstore-demo-")))
    uri = uri or start_database(folder, clean_up)
    print("Starting Mosquitto with the plugin")
    port = free_port()
    broker = Mosquitto(folder, {"mongodb_uri": uri, "database": DATABASE, "http_listen": port,
                                "types_file": ROOT / "examples/types.json"})
    clean_up.callback(broker.stop)
    broker.start()
    counters = clean_up.enter_context(contextlib.closing(Counters(broker.port)))
    wait_for(lambda: counters.database != "connecting", "MongoDB")
    if counters.database == "down":
        raise RuntimeError(wait_for(lambda: broker.log.partition("journal: ")[2], "the cause"))

    password = add_admin(uri)
    fleet = start_fleet(broker, counters, clean_up)
    raise_alert(broker, counters, uri)
    show_commands(broker, uri)
    print(f"\nConsole:  http://127.0.0.1:{port}/\nUser:     admin\nPassword: {password}",
          flush=True)
    fleet.wait()


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/demo", description=__doc__)
    parser.add_argument("--mongodb-uri", help=f"use this server; the data stays in {DATABASE}")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with contextlib.ExitStack() as clean_up:
            run(arguments.mongodb_uri, clean_up)
    except KeyboardInterrupt:
        print("\nStopped and cleaned up.")
    except (RuntimeError, TimeoutError) as error:
        sys.exit(f"The demo cannot go on: {error}")


main()
