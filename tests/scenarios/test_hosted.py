"""MongoDB as others run it: Atlas, and a sharded cluster that asks for a login."""
import json

import pymongo
import pytest

from atlas import Atlas
from pictures import CAMERA, jpeg, stored_files, video
from site_under_test import doctor, ringstore, timed
from stack.mongodb import Cluster
from stack.process import free_port
from web import PASSWORD, Client
TYPES = [CAMERA, {"name": "plain", "topic": "devices/{device}/data", "retention": "3650d",
                  "datafifo": {"m": 5, "n": 0}}]


def use_everything(site, uri):
    """Each kind of work that reaches MongoDB, through this URI."""
    def run(*arguments):
        return ringstore(*arguments, "--mongodb-uri", uri, "--database", site.db.name).stdout

    port = free_port()
    broker = site.broker(TYPES, mongodb_uri=uri, http_listen=port)
    files = [jpeg(1), video(2, 3000000)]
    broker.store(timed("d", range(600)) + timed("gone", [0]) + [("devices/d/data", "{")]
                 + [("cam/c", files[0])])
    (site.folder / "film").write_bytes(files[1])
    run("media", "put", "c", site.folder / "film", "--types-file", broker.options["types_file"])
    run("user", "add", "root", "--role", "admin", "--password", PASSWORD)
    admin = Client(port)
    admin.log_in("root")
    assert admin.ids("devices") == ["c", "d", "gone"] and admin.get("overview")["devices"]
    answer = admin.get("devices/d/points", every="1d")
    assert answer["buckets"][0]["fields"]["v"]["count"] == 600, str(answer) + broker.log
    (site.folder / "changes").write_text(json.dumps({"changes": [{"add": "gateway", "id": "g"}]}))
    run("apply", site.folder / "changes")
    run("device", "resize", "d", "--m", 100, "--n", 2, "--yes")
    run("device", "remove", "gone", "--yes")
    run("media", "sweep")
    run("verify")
    assert "devices/d/data" in run("rejects")
    assert site.values("d") == list(range(400, 600)) and stored_files(site, "c") == files
    assert "Problems: 0" in doctor(site, uri)
    assert broker.stop() == 0 and "a right is missing" not in broker.log


def test_atlas_refuses_only_the_choice_of_compression(replica_set, site):
    atlas = Atlas(replica_set.members[0].port)
    use_everything(site, atlas.uri)
    assert atlas.refused == {"parameter storageEngine is disallowed in create command"}
    assert site.db.pages.options()["validator"]


@pytest.fixture
def secured_cluster(tmp_path):
    """Returns a function that gives a user's URI."""
    key = tmp_path / "key"
    key.write_text("sharedsecret")
    key.chmod(0o600)
    cluster = Cluster(tmp_path, shards=2, replicas=1, routers=1)
    for server in cluster.servers:
        server.command += ["--keyFile", str(key)]
    try:
        cluster.start()
        with pymongo.MongoClient(cluster.uri) as client:
            client.admin.command("createUser", "root", pwd="secret", roles=["root"])
        yield lambda user: cluster.uri.replace("//", f"//{user}:secret@")
    finally:
        cluster.kill()


@pytest.mark.unsanitized
def test_the_least_rights_on_a_sharded_cluster(secured_cluster, site_on):
    site = site_on(secured_cluster("root"))
    admin, ours = site.client.admin, {"db": site.db.name, "collection": ""}
    admin.command("createRole", "sharder", roles=[],
                  privileges=[{"resource": ours, "actions": ["enableSharding"]}])
    admin.command("createRole", "storer", roles=[], privileges=[
        {"resource": ours, "actions": ["find", "insert", "update", "remove", "listIndexes"]}])
    writer = {"role": "readWrite", "db": site.db.name}
    for user, roles in {"writer": [writer], "founder": [writer, "sharder"], "storer": ["storer"],
                        "reader": [{**writer, "role": "read"}]}.items():
        admin.command("createUser", user, pwd="secret", roles=roles)

    def run(command, user, code=0):
        return ringstore(command, "--mongodb-uri", secured_cluster(user), "--database",
                         site.db.name, code=code)

    assert "may not do that" in doctor(site, secured_cluster("writer"), code=1)
    assert "a right is missing" in run("init", "writer", code=3).stderr
    assert "Problems: 0" in doctor(site, secured_cluster("founder"))
    run("init", "founder")
    assert site.db.command("collStats", "pages")["sharded"]
    use_everything(site, secured_cluster("storer"))
    run("verify", "reader")
