"""Stand-ins for the services that take alerts, with the shapes and limits that those document."""
import datetime
import email
import email.policy
import json
import queue
import re
import socketserver
import ssl
import threading
import urllib.parse


def _text(value, most):
    assert isinstance(value, str) and 0 < len(value) <= most
    return value


def _teams(body):
    [attachment] = body["attachments"]
    assert (body["type"], attachment["contentType"], attachment["content"]["type"]) == (
        "message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    return _text(attachment["content"]["body"][0]["inlines"][0]["text"], 28000)


def _alertmanager(body):
    for alert in body:
        assert all(re.fullmatch(r"[a-zA-Z_]\w*", name) and value
                   for name, value in alert["labels"].items())
        datetime.datetime.fromisoformat(alert["endsAt"].rstrip("Z"))
    return "\n".join(alert["annotations"]["summary"] for alert in body)


def shown_by(service, path, content_type, raw):
    """The text that a person would see. It fails for a message that the service would refuse."""
    if service == "ntfy":
        assert len(raw) < 4096 and content_type == "text/plain"
        return raw.decode()
    assert content_type == "application/json"
    body = json.loads(raw)
    query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))
    if service == "discord":
        assert body["allowed_mentions"] == {"parse": []}
        return _text(body["content"], 2000)
    if service == "pushover":
        assert (body["token"], body["user"]) == (query["token"], query["user"])
        return _text(body["title"], 250) and _text(body["message"], 1024)
    if service == "telegram":
        assert body["chat_id"] == query["chat_id"] and "parse_mode" not in body
        return _text(body["text"], 4096)
    return {"slack": lambda: _text(body["text"], 4000), "teams": lambda: _teams(body),
            "gotify": lambda: _text(body["message"], 4000),
            "alertmanager": lambda: _alertmanager(body)}[service]()


def server_context(certificate, key):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class MailServer(socketserver.ThreadingTCPServer):
    """With `tls`, it offers STARTTLS."""
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), MailHandler)
        self.tls = tls
        self.commands = []
        self.mails = queue.Queue()
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def start(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def kill(self):
        self.shutdown()
        self.server_close()


class MailHandler(socketserver.BaseRequestHandler):
    def handle(self):
        connection = self.request
        lines = connection.makefile("rb")
        connection.sendall(b"220 ready\r\n")
        while line := lines.readline().decode().strip():
            self.server.commands.append(line)
            verb = line.split()[0]
            offer = "250-STARTTLS\r\n" * bool(self.server.tls)
            connection.sendall({"EHLO": f"250-hello\r\n{offer}250 AUTH PLAIN", "STARTTLS": "220 go",
                                "AUTH": "334 ", "DATA": "354 go", "QUIT": "221 bye"}.get(
                                    verb, "250 ok").encode() + b"\r\n")
            if verb == "STARTTLS":
                connection = self.server.tls.wrap_socket(connection, server_side=True)
                lines = connection.makefile("rb")
            elif verb == "AUTH":
                lines.readline()
                connection.sendall(b"235 welcome\r\n")
            elif verb == "DATA":
                self.server.mails.put(email.message_from_bytes(
                    b"".join(iter(lines.readline, b".\r\n")), policy=email.policy.default))
                connection.sendall(b"250 taken\r\n")
