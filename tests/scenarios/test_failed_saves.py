"""What cannot be saved beside the journal is tried again, and the journal keeps it meanwhile."""
import contextlib
import shutil
import sqlite3

import bson
import pytest

from edge_node import birth, data
from site_under_test import flatten, numbered
from stack.process import ROOT, wait_for
from stack.state import saved


def execute(broker, statement):
    with contextlib.closing(sqlite3.connect(broker.journal / "state.db", timeout=60)) as database:
        database.execute(statement)


def refuse(broker, kind):
    """It stops the broker, which would otherwise find the file locked."""
    broker.stop()
    execute(broker, f"CREATE TRIGGER refuse BEFORE INSERT ON items WHEN NEW.kind = '{kind}' "
                    "BEGIN SELECT RAISE(FAIL, 'no room'); END")


def test_a_birth_that_cannot_be_saved_stays_in_the_journal(site):
    broker = site.broker(preset="sparkplug")
    refuse(broker, "births")
    broker.start().publish([birth(0, 1, "temp")])
    broker.wait_for_log("until they can be saved")
    broker.stop()
    execute(broker, "DROP TRIGGER refuse")
    broker.start().store([data(1, 7)])
    assert flatten(site.rows("g/n")[-1]) == {"temp": 7}


@pytest.mark.parametrize("kind, command", [
    ("datatypes", ["device", "add", "x", "--datatype", '{"v": "number"}']),
    ("alert_rules", ["alert", "add", "x", "--silent", "1h"])])
def test_a_copy_of_the_registry_is_saved_at_a_later_try(site, kind, command):
    broker = site.broker()
    refuse(broker, kind)
    broker.start().store(numbered("d", [1]))
    site.run(*command)
    broker.wait_for_log(f"cannot write {broker.journal}/state.db: no room")
    execute(broker, "DROP TRIGGER refuse")
    records = bson.decode_all(wait_for(lambda: saved(broker.journal, kind), "the copy"))
    assert [record["_id"] for record in records] == ["x"]


def test_a_rebirth_does_not_write_the_births_of_others(site):
    broker = site.broker(preset="sparkplug")
    names = [f"metric {number}" for number in range(50)]
    born = birth(0, 1, *names)
    broker.store([(f"{born[0]}{node}", born[1]) for node in range(1000)])
    broker.restart().store([born])
    assert (broker.journal / "state.db").stat().st_size > 1000000
    # This counts calls to write(), and so leaves out the mapped journal.
    before = broker.usage("io", "wchar")
    broker.store([birth(0, 2, *names)])
    assert broker.usage("io", "wchar") - before < 300000


def test_a_damaged_state_file_is_set_aside(site):
    broker = site.broker()
    broker.store(numbered("d", [1]))
    broker.stop()
    (broker.journal / "state.db").write_bytes(b"not a database" * 100)
    broker.start().store(numbered("d", [2]))
    assert site.values("d") == [1, 2]
    assert "state.db.damaged" in broker.log and saved(broker.journal, "types")


def test_a_state_file_of_a_newer_release_is_refused(site):
    broker = site.broker()
    broker.stop()
    execute(broker, "PRAGMA user_version = 2")
    assert "from a newer ringstore" in broker.refusal()


def test_a_state_file_of_format_1(site):
    broker = site.configure(preset="sparkplug")
    broker.journal.mkdir(parents=True)
    shutil.copy(ROOT / "tests/golden/state/1.db", broker.journal / "state.db")
    broker.start().store([data(1, -1, alias=2)])
    assert flatten(site.rows("g/n")[-1]) == {"b": -1}
