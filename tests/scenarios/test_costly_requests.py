"""A request ends at its deadline or with its client, and stays within its memory."""
import json
import socket
import urllib.parse
from pathlib import Path

import pytest

from influx import failure, rows
from stack.process import wait_for
from web import serving

pytestmark = pytest.mark.unsanitized
START = 1700000000000


def test_many_columns_over_many_points_stay_within_memory(site):
    broker, admin = serving(site, memory_max="128MiB")
    broker.store([("devices/d/data", json.dumps([{"ts": START + 1000 * v, "v": 1}
                                                 for v in range(first, first + 10000)]))
                  for first in range(0, 100000, 10000)])
    columns = ",".join(["integral(v,1s)"] * 200)
    assert rows(admin, f'SELECT {columns} FROM "default"') == [[0] + [99999] * 200]
    assert broker.peak_mib < 128


def test_a_regular_expression_is_bounded_on_long_texts(site):
    broker, admin = serving(site, page_points=10)
    broker.store([("devices/d/data", {"short": "a" * 20000, "long": "a" * 70000})])
    statement = 'SELECT count({0}) FROM "default" WHERE {0} =~ /[a]*[a]*[a]*b/'
    # The deadline may come first.
    assert "too " in failure(admin, statement.format("short"))
    assert "over 64 KiB" in failure(admin, statement.format("long"))


def busy_connections(broker):
    def is_connection(task):
        try:
            return (task / "comm").read_text().startswith("MHD-connection")
        except OSError:
            return False

    return sum(map(is_connection, Path(f"/proc/{broker.pid}/task").iterdir()))


def test_a_request_ends_when_its_client_goes(mongod, site_on):
    site = site_on(mongod.uri)
    broker, admin = serving(site)
    broker.store([("devices/d/data", {"v": 1})])
    site.second_writer()
    wait_for(lambda: busy_connections(broker) == 0, "no connection")

    def blocked():
        return mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data={
            "failCommands": ["find"], "namespace": f"{site.db.name}.pages",
            "blockConnection": True, "blockTimeMS": 100})["count"]

    first = blocked()
    query = urllib.parse.urlencode({"q": 'SELECT v FROM "default";' * 100})
    with socket.create_connection(("127.0.0.1", admin.port)) as client:
        client.sendall(f"GET /query?{query} HTTP/1.1\r\nHost: x\r\n"
                       f"Authorization: {admin.headers['Authorization']}\r\n\r\n".encode())
        wait_for(lambda: blocked() > first, "the first statement")
    wait_for(lambda: busy_connections(broker) == 0, "the request to end")
    # The deadline alone would let nearly all hundred through.
    assert blocked() - first < 50
