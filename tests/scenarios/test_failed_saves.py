"""What cannot be saved beside the journal is tried again, and the journal keeps it meanwhile."""
import bson
import pytest

from edge_node import birth, data
from site_under_test import flatten, numbered
from stack.process import wait_for

pytestmark = pytest.mark.one_form


def block(broker, name):
    """Its draft cannot be opened while a folder has that name."""
    draft = broker.journal / f"{name}.new"
    draft.mkdir(parents=True)
    return draft


def test_a_birth_that_cannot_be_saved_stays_in_the_journal(site):
    broker = site.configure(preset="sparkplug")
    draft = block(broker, "births.bson")
    broker.start().publish([birth(0, 1, "temp")])
    broker.wait_for_log("until they can be saved")
    broker.stop()
    draft.rmdir()
    broker.start().store([data(1, 7)])
    assert flatten(site.rows("g/n")[-1]) == {"temp": 7}


@pytest.mark.parametrize("name, command", [
    ("datatypes.bson", ["device", "add", "x", "--datatype", '{"v": "number"}']),
    ("alerts.bson", ["alert", "add", "x", "--silent", "1h"])])
def test_a_copy_of_the_registry_is_saved_at_a_later_try(site, name, command):
    broker = site.configure()
    draft = block(broker, name)
    broker.start().store(numbered("d", [1]))
    site.run(*command)
    broker.wait_for_log(f"cannot write {broker.journal / name}")
    draft.rmdir()
    wait_for(lambda: (broker.journal / name).exists(), "the copy")
    records = bson.decode_all((broker.journal / name).read_bytes())
    assert [record["_id"] for record in records] == ["x"]
