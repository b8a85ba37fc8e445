"""Listening for alerts, over MQTT and as a webhook."""
import http.server
import json
import queue
import threading
import time
import uuid

import bson

from stack.process import wait_for
from stack.state import saved

MARKER = ("marker", "--field", "marker", "--above", 0)


def add_rules(site, brokers, *rules):
    """Each rule is the arguments of `alert add`. It returns once the brokers have them."""
    for rule in rules:
        site.run("alert", "add", *rule)
    wait_for_rules(site, brokers)


def apply_rules(site, brokers, rules):
    """The same at once, and as JSON. A single server takes one at a time."""
    changes = [{"add": "alert", "id": name, **rule} for name, rule in rules.items()]
    if "replicaSet" in site.uri:
        site.run("apply", "-", input=json.dumps({"changes": changes}))
        wait_for_rules(site, brokers)
    else:
        add_rules(site, brokers, *((name, *(f"--{key}={value}" for key, value in rule.items()))
                                   for name, rule in rules.items()))


def wait_for_rules(site, brokers):
    rules = list(site.db.alerts.find({}, {"delivery": 0, "description": 0}).sort("_id"))
    for broker in brokers:
        wait_for(lambda: bson.decode_all(saved(broker.journal, "alert_rules") or b"") == rules,
                 "the rules")


class Listener:
    """Of one broker. It can follow that through restarts."""

    def __init__(self, broker, ids=None):
        self.broker = broker
        self.subscriber = broker.subscribe("ringstore/v1/alert/#")
        self.ids = set() if ids is None else ids

    def next(self):
        """Repeats are passed over."""
        while True:
            message = self.subscriber.next()
            change = json.loads(message.payload)
            assert (message.topic, message.qos) == (f"ringstore/v1/alert/{change['device']}", 1)
            if change["id"] not in self.ids:
                self.ids.add(change["id"])
                return change

    def brief(self):
        change = self.next()
        return change["alert"], change["device"], change["state"], change["value"]

    def until_marker(self):
        """All that the messages so far have raised, which the rule MARKER comes after."""
        device = f"marker-{uuid.uuid4().hex}"
        self.broker.publish([(f"devices/{device}/data", {"marker": 1})])
        return list(iter(self.brief, ("marker", device, "firing", 1)))


class Hook(http.server.ThreadingHTTPServer):
    """It answers with `status`, or with None not at all."""
    request_queue_size = 256
    size_max, words, headers = 2**20, b"", {}

    def __init__(self, status=200, tls=None):
        super().__init__(("127.0.0.1", 0), HookHandler)
        self.status = status
        self.calls = queue.Queue()
        self.ending = threading.Event()
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}/hooks/s3cret-path"

    def start(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def kill(self):
        self.ending.set()
        self.shutdown()
        self.server_close()

    def next(self):
        """The status that it gave, the headers and the body."""
        return self.calls.get(timeout=60)

    def next_taken(self):
        return next(body for status, _, body in iter(self.next, None) if status == 200)


class HookHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body = {**(json.loads(raw) if raw.startswith(b"{") else {}), "raw": raw,
                "time": time.time()}
        status = self.server.status if len(raw) <= self.server.size_max else 413
        if status:
            self.send_response(status)
            self.send_header("Location", self.server.url + "/moved")
            for header in {"Content-Length": len(self.server.words), **self.server.headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(self.server.words)
        self.server.calls.put((status, self.headers, {**body, "path": self.path}))
        if not status:
            self.server.ending.wait()

    def log_message(self, *_):
        pass
