"""An idle broker writes nothing, and still follows what happens to its database."""
import pytest

from history import Asker
from site_under_test import numbered
from stack.process import wait_for

pytestmark = pytest.mark.threads


def wait_for_rest(site, seconds):
    age = {"$subtract": ["$$NOW", "$alive"]}
    wait_for(lambda: not site.db.journals.find_one({"$expr": {"$lt": [age, seconds * 1000]}}),
             "the lease to rest")


@pytest.mark.slow
def test_a_ring_is_rewritten_under_a_broker_whose_lease_has_lapsed(site):
    broker = site.broker(page_points=4, ring_pages=5)
    asker = Asker(broker)
    broker.store(numbered("d", range(10)))
    assert asker.values("d", after=-1) == list(range(10))
    wait_for_rest(site, 10)
    before = site.everything()
    # From here on, commands do not wait for the broker.
    wait_for_rest(site, 30)
    assert site.everything() == before and broker.counters.database == "up"
    site.run("device", "resize", "d", "--m", 3, "--n", 2, "--yes")
    kept = site.values("d")
    assert kept == list(range(4, 10)) and asker.values("d", after=-1) == kept
    broker.store(numbered("d", [10, 11]))
    assert site.values("d") == asker.values("d", after=-1) == list(range(6, 12))
    site.run("verify")


def test_a_database_that_is_dropped_under_an_idle_broker_is_set_up_again(site):
    broker = site.broker(rollups="1h:1y")
    broker.store(numbered("d", range(10)))
    wait_for_rest(site, 5)
    site.client.drop_database(site.db.name)
    wait_for(lambda: broker.log.count("set up the database") >= 2, "the second set-up")
    broker.store(numbered("d", [10]))
    assert site.values("d") == [10]
    site.run("verify")
