"""Small stacks, and servers that lack what ringstore needs."""
import struct

import bson
import pytest

from atlas import OP_MSG
from influx import rows
from relay import MongoRelay
from site_under_test import doctor, ringstore, timed
from stack.mongodb import Mongod
from stack.process import ROOT, wait_for
from web import serving

LACKS = "this server lacks what ringstore needs, which is MongoDB 4.4.2 or later"
OLD_MONGOD = ROOT / ".tools/mongodb4.2/bin/mongod"


class Imitation(MongoRelay):
    """A real server, which gives this reply to each command with these bytes in it."""

    def __init__(self, server_port, word, reply):
        super().__init__(server_port)
        self.word, self.reply = word, bson.encode(reply)

    def to_server(self, packet, client):
        _, request, _, operation = struct.unpack_from("<4i", packet)
        if operation != OP_MSG or self.word not in packet:
            return packet
        client.sendall(struct.pack("<5ib", 21 + len(self.reply), 0, request, OP_MSG, 0, 0)
                       + self.reply)
        return b""


def check_refusal(site, uri):
    broker = site.broker(mongodb_uri=uri)
    broker.publish(timed("d", range(10)))
    wait_for(lambda: LACKS in broker.log, "the cause")
    assert LACKS in ringstore("init", "--mongodb-uri", uri, "--database", "other", code=3).stderr
    assert LACKS in doctor(site, uri, code=1)
    assert broker.stop() == 0
    broker.options["mongodb_uri"] = site.uri
    broker.start().wait_for_counter("stored", 10)
    assert site.values("d") == list(range(10))


@pytest.mark.unsanitized
@pytest.mark.skipif(not OLD_MONGOD.exists(), reason="needs conda-forge's MongoDB 4.2")
def test_on_mongodb_4_2_messages_wait(site, tmp_path):
    old = Mongod(tmp_path)
    old.command[0] = str(OLD_MONGOD)
    old.start()
    try:
        check_refusal(site, old.uri)
    finally:
        old.kill()


@pytest.mark.parametrize("word, reply", [
    (b"buildInfo", {"ok": 1, "version": "7.0.42", "ferretdbVersion": "v1.24.0"}),
    (b"$bsonSize", {"ok": 0, "code": 303, "errmsg": "Feature not supported: $bsonSize"}),
    (b"$jsonSchema", {"ok": 0, "code": 115, "errmsg": "$jsonSchema not supported"})],
    ids=["FerretDB", "DocumentDB", "CosmosDB"])
def test_on_an_imitation_messages_wait(replica_set, site, word, reply):
    check_refusal(site, Imitation(replica_set.members[0].port, word, reply).uri)


@pytest.mark.unsanitized
def test_deep_payloads_and_long_conditions_fit_a_small_stack(site):
    broker, admin = serving(site)
    broker.command = ["prlimit", "--stack=131072", *broker.command]
    broker.restart().wait_for_database("up")
    broker.store([("devices/d/data", "[" * depth + "]" * depth) for depth in (100, 2000)]
                 + timed("d", range(10)))
    chain = " OR ".join(f"v = {-at}" for at in range(2400))
    assert [row[1] for row in rows(admin, f'SELECT count(v) FROM "default" WHERE {chain}')] == [1]
    nested = 'SELECT v' + " + 1" * 190 + ' AS v FROM "default" WHERE ' + "(" * 30 + "v" \
        + " - 0" * 190 + " > 8" + ")" * 30
    for _ in range(7):
        nested = f"SELECT v FROM ({nested})"
    assert [row[1] for row in rows(admin, nested)] == [199]
    assert "at most 200 operators" in admin.get("/query", q="SELECT v" + "-1" * 2400 + " FROM m",
                                                status=400)["error"]
    assert "more than 128 levels" in site.run("rejects").stdout
