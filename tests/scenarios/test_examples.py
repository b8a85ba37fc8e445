"""The examples and the manual, used as a newcomer would use them."""
import functools
import json
import os
import re
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pymongo
import pytest

from site_under_test import numbered, ringstore
from stack.process import ROOT
from web import Client


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


@pytest.mark.unsanitized
def test_the_demo_runs_its_commands_and_cleans_up(tmp_path):
    with subprocess.Popen([ROOT / "examples/demo"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            shown = ""
            while "Password" not in shown and (line := demo.stdout.readline()):
                shown += line
            admin = Client(int(re.search(r"Console: +http://127.0.0.1:(\d+)/", shown)[1]))
            admin.log_in("admin", shown.split()[-1])
            assert admin.get("devices/tracker-0005")["ring"]["end"] >= 3000
            assert admin.get("firing")["firing"][0]["device"] == "freezer"
            commands = re.findall(r"^  (\S.*)", shown, re.M)
            assert len(commands) >= 4
            for command in commands:
                subprocess.run(command, shell=True, check=True, timeout=60, cwd=tmp_path)
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert not Path(re.search(r"is (/\S+)/broker/", shown)[1]).exists()


@pytest.mark.unsanitized
def test_the_cluster_starts_grows_and_stops(tmp_path):
    def cluster(action):
        return subprocess.run([ROOT / "examples/cluster", action], check=True, text=True,
                              env={**os.environ, "CLUSTER_DIR": tmp_path},
                              stdout=subprocess.PIPE).stdout

    try:
        started = cluster("start")
        assert [started.count(role) for role in ("router", "primary", "secondary")] == [3, 3, 6]
        grown = cluster("add-shard")
        with pymongo.MongoClient(cluster("uri").strip()) as client:
            assert len(client.admin.command("listShards")["shards"]) == 3
    finally:
        cluster("stop")
    for pid in re.findall(r"pid (\d+)", grown):
        command = Path(f"/proc/{pid}/cmdline")
        assert not command.exists() or "mongo" not in command.read_text()


def test_the_reference_tables_are_current():
    assert ringstore("options").stdout in (ROOT / "docs/options.md").read_text()
    assert ringstore("options", "--counters").stdout in (ROOT / "docs/operations.md").read_text()


def test_the_documented_change_stream_follows_the_log(site):
    broker = site.broker()
    site.run("feed", "f", "--once")
    with site.db.log.watch() as stream:
        start = stream.resume_token
    broker.store(numbered("d1", [1, None, 2]))
    printed = []

    def note(device, row):
        printed.append((device, row["v"]))
        if row["v"] == 2:
            raise StopIteration

    log = SimpleNamespace(watch=functools.partial(site.db.log.watch, resume_after=start))
    with pytest.raises(StopIteration):
        exec(code_blocks("docs/log.md", "python")[0], {"db": SimpleNamespace(log=log),
                                                       "print": note})
    assert printed == [("d1", 1), ("d1", 2)]


def test_the_documented_types_file_takes_the_documented_message(site):
    types, message = map(json.loads, code_blocks("docs/types.md", "json")[:2])
    site.broker(types["types"]).store([("farm/north/w1/data", message)])
    assert site.rows("w1")[0]["probe"] == {"depth": 30, "wet": True}
    assert site.db.rejects.count_documents({}) == 0


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("schema/*/FORMAT.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-")
                                  for title in titles], (page.name, anchor)
