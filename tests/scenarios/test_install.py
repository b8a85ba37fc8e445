"""Installed copies work without the checkout, and in more than one Mosquitto."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from stack import bridge, mosquitto
from stack.process import ROOT, Server, free_port, wait_for
from web import Client
from wire import Publisher

pytestmark = pytest.mark.unsanitized
READINGS = [("devices/d1/data", v) for v in range(1, 11)]
# All that Mosquitto 2.0 and 2.1 both export, of what a plugin like this one could want.
PORTABLE = {"mosquitto_broker_publish", "mosquitto_callback_register", "mosquitto_calloc",
            "mosquitto_callback_unregister", "mosquitto_client_id", "mosquitto_client_username",
            "mosquitto_free", "mosquitto_log_printf"}


def run(*command, **more):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def mosquitto_symbols(flag):
    return {line.split()[-1] for line in run("nm", "-D", flag, mosquitto.PLUGIN).splitlines()}


def test_the_plugin_exports_its_entry_points_and_imports_only_portable_ones():
    assert mosquitto_symbols("--defined-only") == {
        "mosquitto_plugin_version", "mosquitto_plugin_init", "mosquitto_plugin_cleanup"}
    assert {name for name in mosquitto_symbols("--undefined-only") if "mosq" in name} <= PORTABLE


@pytest.mark.skipif(not (ROOT / ".tools/mosquitto").exists(), reason="it comes from conda-forge")
def test_the_same_plugin_loads_in_a_newer_mosquitto(site):
    broker = site.configure()
    broker.command[0] = next((ROOT / ".tools/mosquitto").glob("*bin/mosquitto"))
    broker.start().store(READINGS)
    assert "mosquitto version 2.0.20" in broker.log
    assert '"v":10' in run(mosquitto.PROGRAM, "query", "d1", "--broker", broker.url)


def test_installed_from_source(site, tmp_path, monkeypatch):
    stage = tmp_path / "stage"
    run("meson", "install", "-C", mosquitto.BUILD, "--no-rebuild", "--destdir", stage)
    documented = re.search(r"^plugin /(\S+)", (ROOT / "README.md").read_text(), re.M)[1]
    prefix = stage / "usr/local"
    monkeypatch.setattr(mosquitto, "PLUGIN", stage / documented)
    monkeypatch.setattr(bridge, "PROGRAM", prefix / "bin/ringstore")
    site.broker().store(READINGS[:5])
    site.broker(beside=site.bare_broker()).store(READINGS[5:])
    assert site.values("d1") == list(range(1, 11))

    example = (prefix / "etc/mosquitto/conf.d/ringstore.conf.example").read_text()
    assert f"\nplugin /{documented}\n" in example
    assert "ExecStart=/usr/local/bin/ringstore bridge" in (
        prefix / "lib/systemd/system/ringstore-bridge.service").read_text()
    assert (prefix / "share/ringstore/presets/tasmota.json").exists()
    for page in ("man1/ringstore.1", "man5/mosquitto_ringstore.5"):
        shown = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou",
                                prefix / "share/man" / page], capture_output=True, text=True)
        assert re.search("journal[-_]max", shown.stdout) and not shown.stderr
    completion = prefix / "share/bash-completion/completions/ringstore"
    assert run("bash", "-c", f"source {completion}; COMP_WORDS=(ringstore bridge --journal-m);"
               "COMP_CWORD=2; _ringstore ringstore --journal-m; echo $COMPREPLY"
               ) == "--journal-max\n"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if not (ROOT / ".git").exists() or not shutil.which("dpkg"):
        pytest.skip("it needs a git checkout, on Debian")
    folder = tmp_path_factory.mktemp("package")
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), folder / "clone")
    run(folder / "clone/packaging/deb", folder, env={**os.environ, "DEB_BUILD_OPTIONS": "noopt"})
    shutil.rmtree(folder / "clone")
    return next(folder.glob("ringstore_*.deb"))


def test_a_fresh_clone_gives_a_package_that_works_without_it(site, package, monkeypatch):
    run("dpkg-deb", "--extract", package, site.folder / "root")
    monkeypatch.setattr(mosquitto, "PLUGIN", site.folder / "root/usr/lib/mosquitto_ringstore.so")
    port = free_port()
    site.broker(http_listen=port).store(READINGS)
    assert site.values("d1") == list(range(1, 11))
    assert b"uPlot" in Client(port).request("GET", "/vendor/uplot.js").body


@pytest.fixture
def public_folder():
    """The broker's user can read it, as it can /etc/mosquitto."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.skipif(not os.environ.get("TEST_PACKAGE"),
                    reason="it installs into this system; set TEST_PACKAGE=1, as root")
def test_from_the_package(site, package, public_folder):
    journal = Path("/var/lib/mosquitto/ringstore")
    assert not journal.exists(), "this machine has a journal of its own"
    assert "libmongoc" in run("dpkg-deb", "--field", package, "Depends")
    stock = Server(site.folder, "stock")
    try:
        run("apt-get", "install", "-y", "--no-install-recommends", package)
        # The stock configuration, with the example enabled in a conf.d of our own.
        example = Path("/etc/mosquitto/conf.d/ringstore.conf.example").read_text()
        config = public_folder / "mosquitto.conf"
        (public_folder / "conf.d").mkdir()
        config.write_text(re.sub(
            r"(?m)^(pid_file|log_dest) .*", "", Path("/etc/mosquitto/mosquitto.conf").read_text()
        ).replace("/etc/mosquitto/conf.d", str(public_folder / "conf.d")))
        (public_folder / "conf.d/ringstore.conf").write_text(
            example.replace("mongodb://127.0.0.1:27017", site.uri)
            + f"plugin_opt_database {site.db.name}\n")
        assert "mosquitto can write in" in run("/usr/bin/ringstore", "doctor", config)
        stock.command = ["/usr/sbin/mosquitto", "-c", str(config), "-p", str(stock.port)]
        site.serve(stock)
        with Publisher(stock.port) as publisher:
            publisher.publish(READINGS)
        wait_for(lambda: site.values("d1") == list(range(1, 11)), "the readings")
        assert journal.owner() == "mosquitto"
        stock.kill()
        run("apt-get", "purge", "-y", "ringstore")
        assert (journal / "checkpoint").exists() and not Path("/usr/bin/ringstore").exists()
    finally:
        stock.kill()
        run("dpkg", "--purge", "ringstore")
        shutil.rmtree(journal, ignore_errors=True)
