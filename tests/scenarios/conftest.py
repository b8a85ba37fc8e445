import os
import shutil
import uuid

import pytest

from site_under_test import Site
from stack.mongodb import Cluster, Mongod, ReplicaSet


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_forms"):
        metafunc.parametrize("form", ["plugin", "bridge"])


def is_repeat(item):
    """The stage `address` runs it too, or it is the fault harness in its second form."""
    if "test_faults" in item.nodeid:
        return "bridge" in item.name
    return not item.get_closest_marker("unsanitized") and (
        "bridge" not in item.name or "test_bridge" in item.nodeid)


def pytest_collection_modifyitems(config, items):
    if os.environ.get("FEWER_REPEATS"):
        config.hook.pytest_deselected(items=list(filter(is_repeat, items)))
        items[:] = [item for item in items if not is_repeat(item)]


@pytest.fixture
def form():
    return "plugin"


def running(servers, folder):
    try:
        servers.start()
        yield servers
    finally:
        servers.kill()
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def replica_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replica-set")
    yield from running(ReplicaSet(folder), folder)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    yield from running(Cluster(folder), folder)


@pytest.fixture
def own_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    yield from running(Cluster(folder), folder)


@pytest.fixture
def small_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    yield from running(Cluster(folder, replicas=1, routers=1), folder)


@pytest.fixture
def mongod(tmp_path_factory):
    """A standalone server of the test's own, to stop and disturb."""
    folder = tmp_path_factory.mktemp("mongod")
    yield from running(Mongod(folder), folder)


@pytest.fixture
def site_on(tmp_path, form):
    sites = []

    def make(uri):
        folder = tmp_path / f"site{len(sites)}"
        folder.mkdir()
        sites.append(Site(folder, uri, f"test_{uuid.uuid4().hex[:12]}", form))
        return sites[-1]

    yield make
    for site in sites:
        site.close()
        shutil.rmtree(site.folder)


@pytest.fixture
def site(replica_set, site_on):
    return site_on(replica_set.uri)


@pytest.fixture
def browse(tmp_path):
    """Opens a browser, which must have nothing to complain of in the end."""
    # Only here, as other scenarios also run where Selenium is not installed.
    import browser
    opened = []

    def start(url, kind="Browser"):
        opened.append(getattr(browser, kind)(url, tmp_path))
        return opened[-1]

    yield start
    try:
        assert not [complaint for each in opened for complaint in each.complaints()]
    finally:
        for each in opened:
            each.close()
