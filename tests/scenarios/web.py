"""A client of the HTTP API, which holds every answer against the OpenAPI file."""
import http.client
import json
import re
import threading
import urllib.parse

import jsonschema

from relay import Relay
from stack.process import ROOT, free_port

PASSWORD = "correct horse"


def _closed(schema):
    """The file leaves room for later keys; today's answers must have no others."""
    if isinstance(schema, dict):
        extra = {"additionalProperties": False} if "properties" in schema else {}
        return {**extra, **{key: _closed(value) for key, value in schema.items()}}
    return list(map(_closed, schema)) if isinstance(schema, list) else schema


SPEC = json.loads((ROOT / "docs/openapi.json").read_text())
_STRICT = _closed(SPEC)


def quote(text):
    return urllib.parse.quote(text, safe="")


def _check(method, path, response):
    operation = next((item.get(method.lower()) for pattern, item in _STRICT["paths"].items()
                      if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path)), None)
    if not operation:
        return
    described = operation["responses"].get(str(response.status))
    assert described or response.status >= 400
    described = described or {"$ref": "Error"}
    if "$ref" in described:
        described = _STRICT["components"]["responses"][described["$ref"].split("/")[-1]]
    content = described.get("content")
    if not content:
        assert not response.body
    elif "*/*" not in content:
        schema = content[response.headers.get_content_type()].get("schema")
        if schema:
            jsonschema.Draft202012Validator(
                {**schema, "components": _STRICT["components"]}).validate(response.json)


class Client:
    def __init__(self, port, token=None, tls=None):
        self.port = port
        self.tls = tls
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def open(self, method, path, body=None, headers=(), **parameters):
        connection = (http.client.HTTPSConnection("localhost", self.port, context=self.tls)
                      if self.tls else http.client.HTTPConnection("127.0.0.1", self.port, 90))
        if isinstance(body, (dict, list)):
            body = json.dumps(body)
        query = urllib.parse.urlencode({key.rstrip("_"): v for key, v in parameters.items()})
        path = path if path.startswith("/") else f"/api/v1/{path}"
        connection.request(method, path + "?" * bool(query) + query, body, {
            "Content-Type": "application/json", "Connection": "close", **self.headers,
            **dict(headers)})
        response = connection.getresponse()
        response.path = path
        return response

    def request(self, method, *arguments, status=None, **more):
        with self.open(method, *arguments, **more) as response:
            response.body = response.read()
        is_json = response.body and response.headers.get_content_type() == "application/json"
        response.json = json.loads(response.body) if is_json else None
        assert response.status == status if status else response.status < 400, response.body
        _check(method, response.path, response)
        return response

    def get(self, path, **more):
        return self.request("GET", path, **more).json

    def ids(self, path, **more):
        return [record["id"] for record in self.get(path, **more)[path]]

    def log_in(self, user, password=PASSWORD):
        response = self.request("POST", "login", {"user": user, "password": password})
        self.headers = {"Cookie": response.headers["Set-Cookie"].split(";")[0],
                        "X-CSRF-Token": response.json["csrf"]}
        return response


class Proxy(Relay):
    """It serves the API under /historian, and holds changes back while `is_open` is clear."""

    def __init__(self, server_port, tls=None):
        super().__init__(server_port, tls)
        self.url = f"{'https' if tls else 'http'}://localhost:{self.port}/historian"
        self.is_open = threading.Event()
        self.is_open.set()

    def read(self, stream):
        return stream.read1(1 << 16)

    def to_server(self, packet, client):
        if re.match(b"POST|PATCH|DELETE", packet):
            self.is_open.wait()
        return re.sub(rb"^(\w+) /historian(.*\r\n)",
                      rb"\1 \2" + b"X-Forwarded-Proto: https\r\n" * bool(self.tls), packet)


def next_event(stream):
    """The next point; None once the stream has ended."""
    return next((json.loads(line[6:]) for line in stream if line.startswith(b"data: ")), None)


def serving(site, *arguments, **options):
    """A broker with HTTP, and a client with the token of its admin, root."""
    port = free_port()
    broker = site.broker(*arguments, http_listen=port, **options)
    broker.wait_for_database("up")
    site.run("user", "add", "root", "--role", "admin", "--password", PASSWORD)
    return broker, Client(port, site.run("user", "token", "root", "tests").stdout.strip())


def add_viewer(admin, name, gateway):
    admin.request("POST", "users", {"id": name, "password": PASSWORD})
    admin.request("PATCH", f"gateways/{gateway}", {"owner": name})
