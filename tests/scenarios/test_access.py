"""SCRAM and TLS to MongoDB, with the least roles."""
import pymongo
import pytest

from certificates import make_certificate
from site_under_test import doctor, numbered, ringstore
from stack.mongodb import Mongod


@pytest.fixture
def secured(tmp_path):
    """Returns a function that gives a user's URI."""
    certificate, key = make_certificate(tmp_path)
    both = tmp_path / "both"
    both.write_text(key.read_text() + certificate.read_text())
    server = Mongod(tmp_path, flags=[
        "--auth", "--tlsMode", "requireTLS", "--tlsCertificateKeyFile", str(both),
        "--tlsCAFile", str(certificate), "--tlsAllowConnectionsWithoutCertificates"])

    def uri(login):
        return f"mongodb://{login}localhost:{server.port}/?tls=true&tlsCAFile={certificate}"

    try:
        server.start()
        with pymongo.MongoClient(uri("")) as client:
            client.admin.command("createUser", "root", pwd="toor", roles=["root"])
        yield uri
    finally:
        server.kill()


def test_the_journal_holds_until_the_password_and_rights_are_mended(secured, site_on):
    site = site_on(secured("root:toor@"))
    admin = site.client.admin
    admin.command("createUser", "plugin", pwd="other", roles=[])
    broker = site.broker(mongodb_uri=secured("plugin:hunter2@"))
    broker.publish(numbered("d", range(10)))
    broker.wait_for_log("the login is refused")
    assert "Fix: correct the user" in doctor(site, secured("plugin:hunter2@"), code=1)
    assert "Fix: put a user" in doctor(site, secured(""), code=1)

    admin.command("updateUser", "plugin", pwd="hunter2")
    broker.wait_for_log("a right is missing")
    assert "may not find, insert" in doctor(site, secured("plugin:hunter2@"), code=1)

    admin.command("grantRolesToUser", "plugin", roles=[{"role": "readWrite", "db": site.db.name}])
    broker.settle()
    assert site.values("d") == list(range(10))
    assert "hunter2" not in broker.log


def test_after_init_the_plugin_needs_no_right_to_create(secured, site_on):
    site = site_on(secured("root:toor@"))
    site.client.admin.command("createRole", "ringstore", roles=[], privileges=[{
        "resource": {"db": site.db.name, "collection": ""},
        "actions": ["find", "insert", "update", "remove", "listIndexes"]}])
    site.client.admin.command("createUser", "plugin", pwd="hunter2", roles=["ringstore"])
    broker = site.broker(mongodb_uri=secured("plugin:hunter2@"))
    broker.publish(numbered("d", range(10)) + [("devices/d/data", "bad")])
    broker.wait_for_log("run `ringstore init`")
    assert "may not do that" in doctor(site, secured("plugin:hunter2@"), code=1)
    site.run("init")
    assert "all are there" in doctor(site, secured("plugin:hunter2@"))
    broker.settle()
    assert site.values("d") == list(range(10))


def test_a_certificate_that_is_not_trusted_is_refused(secured):
    untrusting = secured("root:hunter2@").split("&")[0]
    error = ringstore("init", "--mongodb-uri", untrusting, code=3).stderr
    assert "certificate" in error and "hunter2" not in error
