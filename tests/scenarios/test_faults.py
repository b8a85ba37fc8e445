"""The fault harness, each form on a cluster of its own, as it adds a shard."""
import os

import pytest

from fault_harness import Harness


@pytest.mark.unsanitized
@pytest.mark.both_forms
def test_faults_lose_and_double_nothing(own_cluster, site_on):
    site = site_on(own_cluster.uri)
    harness = Harness(own_cluster, site, int(os.environ.get("FAULT_SEED", 1)))
    harness.run(int(os.environ.get("FAULTS", 0)))
    result = harness.audit()
    print(f"{sum(harness.injected.values())} faults: {dict(harness.injected)}\n{dict(result)}")
    assert result["acked"] > 1000
    for kind in ("lost", "doubled", "disordered", "mistimed", "undated"):
        assert result[kind] == 0, kind
    site.run("verify")
