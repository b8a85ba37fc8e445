"""`ringstore doctor` names each problem with its fix."""
import getpass
import os
import re

import pytest

from mishaps import befall
from site_under_test import NOWHERE, doctor, numbered, ringstore
from stack.mosquitto import PLUGIN


def test_a_sound_site_passes_and_nothing_is_changed(site):
    broker = site.configure()
    assert "sets the database up when it starts" in doctor(site, site.uri)
    assert not site.db.list_collection_names() and not (site.folder / "journal").exists()
    broker.start().store(numbered("d", [1]))
    report = ringstore("doctor", broker.config).stdout
    for area in ("options", "plugin", "types", "journal", "database", "rights", "indexes"):
        assert re.search(f"^ok +{area} ", report, re.M)


@pytest.mark.unsanitized
@pytest.mark.parametrize("has_card, options, is_advised", [
    (True, {}, True), (True, {"journal_sync": "10s"}, True), (False, {}, False),
    (True, {"journal_sync": "10s", "flush_interval": "1m", "log_interval": "1m"}, False)])
def test_gentler_settings_are_suggested_for_an_sd_card(site, has_card, options, is_advised):
    broker = site.configure(**options)
    befall(broker).has_sd_card = has_card
    broker.start()
    report = ringstore("doctor", broker.config, env={**os.environ, **broker.environment}).stdout
    assert ("Fix: set journal_sync 10s, flush_interval 1m" in report) == is_advised


def test_a_missing_index(site):
    site.run("init")
    site.db.pages.drop_index("times")
    assert re.search(r"pages lacks the index times\n +Fix: run `ringstore init`",
                     doctor(site, site.uri, code=1))


def test_every_problem_of_a_configuration_is_listed(tmp_path):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "main").write_text(
        f"per_listener_settings true\nplugin_opt_live true\nuser {getpass.getuser()}\n"
        f"plugin /other.so\nplugin_opt_theirs 1\ninclude_dir {tmp_path}/conf.d\n")
    (tmp_path / "conf.d/ours.conf").write_text(
        "plugin /nonexistent/mosquitto_ringstore.so\nplugin_opt_page_point 3\nlive true\n"
        f"plugin_opt_preset tasmot\nplugin_opt_journal_dir {tmp_path}/main/journal\n"
        "plugin_opt_mongodb_uri mongodb://me:hunter2@127.0.0.1:1/?serverSelectionTimeoutMS=50\n")
    report = ringstore("doctor", tmp_path / "main", code=1).stdout
    for finding in ("main, line 1: per_listener_settings", "move it below the `plugin` line",
                    "ours.conf, line 2: plugin_opt_page_point: no such option", "tasmota",
                    "cannot read /nonexistent", "cannot write in", "Fix: start MongoDB",
                    "put plugin_opt_ before it", "acl_covers_ringstore", "Problems: 9."):
        assert finding in report
    assert "hunter2" not in report and "theirs" not in report


def test_a_configuration_without_the_plugin(tmp_path):
    (tmp_path / "conf").write_text("persistence true\n")
    assert "add the line `plugin /" in ringstore("doctor", tmp_path / "conf", code=1).stdout
    assert "cannot read" in ringstore("doctor", tmp_path / "none", code=2).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can look as another user")
def test_files_are_checked_as_the_brokers_user(tmp_path):
    (tmp_path / "conf").write_text(
        f"user nobody\nplugin {PLUGIN}\nplugin_opt_journal_dir {tmp_path}\n"
        f"plugin_opt_mongodb_uri {NOWHERE}/?serverSelectionTimeoutMS=50\n")
    assert f"chown -R nobody {tmp_path}" in ringstore("doctor", tmp_path / "conf", code=1).stdout
