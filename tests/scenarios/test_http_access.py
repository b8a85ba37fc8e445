"""Who may use the HTTP API, and its limits."""
import contextlib
import re
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor


import pytest

from certificates import make_certificate
from mishaps import befall
from pictures import jpeg, text_of
from site_under_test import numbered
from stack.process import free_port, wait_for
from web import PASSWORD, SPEC, Client, add_viewer, next_event, serving
FARM = [{"name": "farm", "topic": "farm/{gateway}/{device}", "datatype": {"image": "media"}},
        {"name": "batch", "topic": "batch", "device": "key", "datatype": {"v": "number"}}]


@pytest.mark.threads
def test_a_viewer_sees_only_their_own_gateways_on_every_route(site):
    broker, admin = serving(site, FARM)
    broker.store((f"farm/{place}", payload) for place in ("north/mine", "south/theirs")
                 for payload in ({"image": text_of(jpeg(1)), "lat": 1, "lon": 2}, "{"))
    broker.store([("batch", {"theirs": 5, "mine": "no number"})])
    add_viewer(admin, "alice", "north")
    add_viewer(admin, "bob", "south")
    alice = Client(admin.port)
    alice.log_in("alice")

    others = {"devices": "theirs", "gateways": "south", "users": "bob", "alerts": "any",
              "brokers": "any", "boards": "any"}
    for pattern, item in SPEC["paths"].items():
        path = re.sub(r"(\w+)/\{id\}", lambda found: f"{found[1]}/{others[found[1]]}", pattern)
        path = path.format(file=site.rows("theirs")[0]["image"]["id"], name="x")
        for method, operation in item.items():
            if "admin" in operation.get("tags", ()) or "tokens" in path:
                alice.request(method.upper(), path, {"name": "x"}, status=403)
            elif "{id}" in pattern:
                alice.request(method.upper(), path, status=404)
    assert alice.ids("devices") == ["mine"] and alice.ids("gateways") == ["north"]
    assert alice.ids("users") == ["alice"]
    assert alice.ids("devices", gateway="south") == alice.ids("devices", search="theirs") == []
    assert [reject["device"] for reject in alice.get("rejects")["rejects"]] == ["mine"]
    assert alice.get("rejects", device="theirs") == {"rejects": []}
    assert [group["latest"]["device"] for group in alice.get("reject-groups")["groups"]] == ["mine"]
    assert alice.get("reject-groups", search="theirs") == {"groups": []}
    assert alice.get("bounds", search="theirs") == {"box": None}
    assert alice.ids("devices", search="bob") == []

    overview = alice.get("overview")
    assert (overview["devices"], overview["counters"], overview["unmatched"]) \
        == ({"on": 1, "off": 0}, None, None)

    own = site.rows("mine")[0]["image"]["id"]
    assert alice.request("GET", f"devices/mine/media/{own}").body == jpeg(1)

    with alice.open("GET", "live") as every, alice.open("GET", "devices/mine/live") as one:
        broker.publish([("farm/north/theirs", 1), ("farm/north/mine", 2)])
        assert next_event(every)["device"] == next_event(one)["device"] == "mine"
        admin.request("PATCH", "gateways/north", {"owner": None})
        alice.get("devices/mine/points", status=404)
        assert next_event(one) is None
        admin.request("DELETE", "users/alice")
        assert next_event(every) is None
    alice.get("me", status=401)


def test_sessions_tokens_and_guessing(site):
    broker, admin = serving(site)
    root = Client(admin.port)
    cookie = root.log_in("root").headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    for forged in ("", "x" * 32):
        root.request("POST", "devices", {"id": "d"}, {"X-CSRF-Token": forged}, status=403)
    login = {"user": "root", "password": PASSWORD}
    Client(admin.port).request("POST", "login", login, {"Content-Type": "text/plain"}, status=415)
    Client(admin.port).request("POST", "login", {**login, "password": {"$ne": ""}}, status=400)
    Client(admin.port, root.headers["Cookie"].split("=")[1]).get("me", status=401)

    token = root.request("POST", "users/root/tokens", {"name": "a/b"}).json["token"]
    root.request("POST", "users/root/tokens", {"name": "a/b"}, status=409)
    assert Client(admin.port, token).get("me")["user"] == "root"
    stored = str(site.db.users.find_one())
    assert "$argon2id$" in stored and token not in stored and PASSWORD not in stored
    root.request("DELETE", "users/root/tokens/a%2Fb")
    Client(admin.port, token).get("me", status=401)
    root.request("POST", "logout")
    root.get("me", status=401)

    root.log_in("root")
    for _ in range(20):
        Client(admin.port).log_in("root")
    root.get("me", status=401)
    root.log_in("root")
    root.request("POST", "password", {"old": "wrong", "new": "long enough"}, status=403)
    root.request("POST", "password", {"old": PASSWORD, "new": "short"}, status=400)
    root.request("POST", "password", {"old": PASSWORD, "new": "long enough"})
    root.get("me", status=401)
    root.log_in("root", "long enough")
    for user, tries in (("root", 4), ("nobody", 5)):
        for _ in range(tries):
            root.request("POST", "login", {"user": user, "password": PASSWORD}, status=401)
        root.request("POST", "login", {"user": user, "password": "long enough"}, status=429)
    broker.wait_for_log("wrong password for the console came from 127.0.0.1")
    assert not any(secret in broker.log for secret in (PASSWORD, token, "long enough"))


@pytest.mark.unsanitized
def test_a_session_ends_after_twelve_idle_hours_or_a_week(site):
    broker, admin = serving(site)
    mishaps = befall(broker)
    broker.restart().wait_for_database("up")
    idle, busy = Client(admin.port), Client(admin.port)
    idle.log_in("root")
    busy.log_in("root")
    for hours in range(11, 7 * 24, 11):
        mishaps.http_shift_s = hours * 3600
        assert busy.get("me")["user"] == "root"
        if hours == 22:
            idle.get("me", status=401)
    mishaps.http_shift_s = (7 * 24 + 1) * 3600
    busy.get("me", status=401)
    assert admin.get("me")["user"] == "root"


@pytest.mark.threads
def test_the_last_admin_stays_unless_the_command_line_says_otherwise(site):
    _, admin = serving(site)
    admin.request("POST", "users", {"id": "robot", "role": "admin"})
    for method, body in (("PATCH", {"role": "viewer"}), ("PATCH", {"password": None}),
                         ("DELETE", None)):
        assert b"no admin who can log in" in admin.request(
            method, "users/root", body, status=409).body
    admin.request("POST", "apply", [{"remove": "user", "id": "root"}], status=409)

    admin.request("PATCH", "users/robot", {"password": PASSWORD})
    with ThreadPoolExecutor() as pool:
        def lock_out(user):
            with admin.open("PATCH", f"users/{user}", {"password": None}) as response:
                return response.status

        assert sorted(pool.map(lock_out, ["root", "robot"])) == [200, 409]
    for user in ("root", "robot"):
        site.run("user", "remove", user)
    assert site.db.users.count_documents({}) == 0


@pytest.mark.unsanitized
def test_a_request_has_a_deadline_and_streams_have_a_limit(site):
    broker, admin = serving(site)
    with contextlib.ExitStack() as stack:
        dripping = stack.enter_context(socket.create_connection(("127.0.0.1", admin.port), 60))
        dripping.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        streams = [stack.enter_context(admin.open("GET", "live")) for _ in range(32)]
        assert {stream.status for stream in streams} == {200}
        admin.get("live", status=503)

        def is_cut():
            try:
                dripping.sendall(b"x")
            except ConnectionError:
                return True

        wait_for(is_cut, "the deadline of a request that is never silent")
        broker.publish(numbered("d", [1]))
        assert [next_event(stream)["fields"] for stream in streams] == [{"v": 1}] * 32
        streams[0].close()

        def has_room():
            broker.publish(numbered("d", [2]))
            with admin.open("GET", "live") as stream:
                return stream.status == 200

        wait_for(has_room, "the place of the closed stream")


@pytest.mark.threads
def test_slow_many_and_large_requests_hold_nothing_up(site):
    broker, admin = serving(site)
    with contextlib.ExitStack() as stack:
        def begin(text):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", admin.port), 60))
            with contextlib.suppress(ConnectionError):
                client.sendall(text)
            return client

        def is_served():
            with contextlib.suppress(ConnectionError):
                return admin.get("me")

        stalled = [begin(b"GET /healthz HTTP/1.1\r\nX: ") for _ in range(200)]
        broker.store(numbered("d", range(100)))
        wait_for(is_served, "a request to get through")
        with contextlib.suppress(ConnectionError):
            assert stalled[0].recv(1) == b""
        head = b"POST /api/v1/login HTTP/1.1\r\nHost: x\r\n"
        assert b" 413 " in begin(head + b"Content-Length: 99999999\r\n\r\n").recv(99)
        assert b" 413 " in begin(head + b"Transfer-Encoding: chunked\r\n\r\n5000\r\n"
                                 + b"[" * 0x5000 + b"\r\n0\r\n\r\n").recv(99)
        admin.request("POST", "apply", "[" * 100000, status=400)
        stack.enter_context(admin.open("GET", "live"))
        assert broker.stop() == 0


def test_tls_and_the_warning_without_it(site, tmp_path):
    cert, key = make_certificate(tmp_path)
    broker, plain = serving(site, http_cert=cert, http_key=key,
                            map_tiles="https://{s}.tiles.example/{z}/{x}/{y}.png")
    client = Client(plain.port, tls=ssl.create_default_context(cafile=cert))
    assert "; Secure" in client.log_in("root").headers["Set-Cookie"]
    assert "img-src 'self' data: https://*.tiles.example;" \
        in client.request("GET", "/").headers["Content-Security-Policy"]
    assert "in the clear" not in broker.log
    site.broker(http_listen=f"0.0.0.0:{free_port()}").wait_for_log("in the clear")
    for options, advice in (({"http_listen": plain.port}, "already in use"),
                            ({"http_listen": "somewhere"}, "is not like 8080"),
                            ({"http_listen": free_port(), "http_cert": cert}, "go together")):
        assert advice in site.configure(**options).refusal()
