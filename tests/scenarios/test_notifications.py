"""How alerts reach people: services, templates, mail, and receivers that refuse or hang."""
import json
import time
import urllib.parse

import pytest

from alerting import Hook, add_rules, apply_rules
from certificates import make_certificate
from mishaps import befall
from receivers import MailServer, server_context, shown_by
from stack.process import wait_for

WARM = {"field": "temp", "above": 8}
SERVICES = ["alertmanager", "discord", "gotify", "ntfy", "pushover", "slack", "teams", "telegram"]
ODD = '"@all" <b>*x*_y_ `z` http://e.example\\'


def temp(device, value):
    return f"devices/{device}/data", {"temp": value}


def test_each_service_over_https(site):
    certificate, key = make_certificate(site.folder)
    hooks = {name: site.serve(Hook(tls=server_context(certificate, key))) for name in SERVICES}
    broker = site.broker(webhook_ca_file=certificate, console_url="https://h.example/")
    site.run("device", "add", "f 1", "--name", "Freezer", "--place", "Cellar",
             "--datatype", '{"temp": {"type": "number", "unit": "°C"}}')
    site.run("device", "add", "odd", "--name", ODD)
    apply_rules(site, [broker], {name: {
        **WARM, "service": name, "webhook": hook.url + "?token=a%2Fb&user=u&chat_id=-5"}
        for name, hook in hooks.items()})

    def shown(name):
        _, headers, body = hooks[name].next()
        return shown_by(name, body["path"], headers.get_content_type(), body["raw"])

    broker.publish([temp("f 1", 9.5)])
    for name in SERVICES:
        assert shown(name) == (
            f"FIRING {name} on Freezer (Cellar): temp is above 8 °C (now 9.5 °C)"
            + "\nhttps://h.example/#/devices/f%201" * (name != "alertmanager"))
    broker.publish([temp("odd", 9)] + [temp(f"{'ü' * 100}{number}", 9) for number in range(40)])
    for name in SERVICES:
        assert shown(name).splitlines()[0].startswith(
            f'FIRING {name} on "＠all" ‹b›∗x∗＿y＿ ˋzˋ http∶//e.example\\: ')
    assert "certificate" in site.run("alert", "test", "ntfy", code=1).stderr.lower()
    site.run("alert", "test", "ntfy", "--webhook-ca-file", certificate)


def test_bodies_of_ones_own(site):
    plain, form = site.serve(Hook()), site.serve(Hook())
    broker = site.broker()
    for flags, words in [(("--body", '{"v": {{value}}}'), "in quotes"),
                         (("--body", "{{devise}}"), "{{devise}}"), (("--service", "x"), "gotify"),
                         (("--service", "telegram"), "chat_id"), (("--mail-to", "a@b"), "smtps"),
                         (("--repeat", "5"), "unit")]:
        assert words in site.run("alert", "add", "bad", "--silent", "1h", "--webhook", plain.url,
                                 *flags, code=2).stderr
    apply_rules(site, [broker], {
        "json": {**WARM, "webhook": plain.url, "repeat": "1s",
                 "body": '{"a": {"who": "{{ device }}", "id": "{{id}}", "v": "{{value}}"}}'},
        "form": {**WARM, "webhook": form.url, "body": "who={{device}}&n={{count}}",
                 "headers": ["Content-Type: application/x-www-form-urlencoded"]}})
    device = 'a"&\\b=é'
    broker.publish([temp(device, 9), temp(device, 12)])
    assert urllib.parse.parse_qs(form.next()[2]["raw"].decode()) == {"who": [device], "n": ["1"]}
    first, reminder = (plain.next()[2]["a"] for _ in range(2))
    assert (first["who"], first["v"], reminder["v"]) == (device, "9", "12")
    assert reminder["id"].startswith(first["id"] + "-")
    assert site.db.alert_history.count_documents({}) == 2


def test_mail(site):
    certificate, key = make_certificate(site.folder)
    server, bare = site.serve(MailServer(server_context(certificate,
                                                        key))), site.serve(MailServer())
    broker = site.broker(webhook_ca_file=certificate)
    site.run("device", "add", "f", "--name", "Kühltruhe " * 8)
    add_rules(site, [broker], *(
        (name, "--field", "temp", "--above", 8, "--webhook", f"smtp://me:s3cret@{one.address}",
         "--mail-to", "ann@example.org,bo@example.org")
        for name, one in [("warm", server), ("clear", bare)]))
    broker.publish([temp("f", 9)])
    mail = server.mails.get(timeout=60)
    assert mail["Subject"] == "FIRING warm on " + "Kühltruhe " * 8
    assert (mail["From"], mail["To"]) == ("ann@example.org", "ann@example.org, bo@example.org")
    assert mail.get_body().get_content().endswith("temp is above 8 (now 9)\n")
    assert server.commands.index("STARTTLS") < server.commands.index("AUTH PLAIN")
    wait_for(lambda: "SSL" in site.run("alert", "list").stdout, "the refusal to log in")
    assert "AUTH PLAIN" not in bare.commands and "s3cret" not in broker.log


def test_receivers_that_refuse(site):
    small, gone, busy = site.serve(Hook()), site.serve(Hook(404)), site.serve(Hook(429))
    small.size_max, gone.words, busy.headers = 3000, b"Unknown\nWebhook", {"Retry-After": "3"}
    broker = site.broker()
    apply_rules(site, [broker], {
        "small": {**WARM, "webhook": small.url}, "gone": {**WARM, "webhook": gone.url},
        "busy": {**WARM, "webhook": busy.url, "device": "d0"}})
    broker.publish([temp(f"d{number}", 9) for number in range(40)])
    refused = busy.next()[2]["time"]
    busy.status = 200
    taken = []
    while len(taken) < 40:
        taken += [change["device"] for change in small.next_taken()["alerts"]]
    assert taken == [f"d{number}" for number in range(40)]
    assert busy.next()[2]["time"] - refused >= 3
    wait_for(lambda: broker.counters["webhooks_waiting"] == 0, broker.counters)
    assert sum(len(gone.next()[2]["alerts"]) for _ in range(gone.calls.qsize())) == 40
    wait_for(lambda: "404: Unknown Webhook" in site.run("alert", "list").stdout, "its words")
    assert "Unknown" not in broker.log


def test_hanging_urls_hold_up_no_other(site):
    dead, hook = site.serve(Hook(None)), site.serve(Hook())
    broker = site.broker()
    apply_rules(site, [broker], {
        **{f"r{number}": {**WARM, "webhook": f"{dead.url}/{number}"} for number in range(200)},
        "well": {"field": "v", "above": 0, "webhook": hook.url}})
    broker.publish([temp("f", 9), ("devices/f/data", {"v": 1})])
    hook.next()
    wait_for(lambda: dead.calls.qsize() >= 200, "all calls")
    assert broker.counters["webhook_failures"] == 0


def test_a_removed_rules_webhook_hears_the_end_also_after_a_kill(site):
    hook = site.serve(Hook())
    broker = site.broker()
    apply_rules(site, [broker], {"warm": {**WARM, "webhook": hook.url}})
    broker.publish([temp("f", 9)])
    hook.next()
    wait_for(lambda: broker.counters["webhooks_waiting"] == 0, broker.counters)
    hook.status = 503
    removed = time.time()
    site.run("alert", "remove", "warm")
    hook.next()
    broker.kill()
    hook.status = 200
    broker.start()
    body = hook.next_taken()
    assert body["text"] == ("RESOLVED warm on f: temp is above 8; it ended because the rule was "
                            "removed") and body["time"] > removed
    assert json.loads(body["raw"])["alerts"][0]["reason"] == "the rule was removed"
    wait_for(lambda: b"s3cret" not in (broker.journal / "alerts.log").read_bytes(), "its URL to go")


@pytest.mark.unsanitized
def test_a_name_that_is_never_looked_up_holds_up_no_other(site):
    hook = site.serve(Hook())
    broker = site.configure()
    mishaps = befall(broker)
    apply_rules(site, [broker.start()], {
        "slow": {**WARM, "webhook": "http://slow.invalid/"},
        "well": {"field": "v", "above": 0, "webhook": hook.url}})
    broker.publish([temp("f", 9)])
    # The call is given up while its lookup still hangs.
    wait_for(lambda: mishaps.hanging_lookups > 1, "a second try")
    broker.publish([("devices/f/data", {"v": 1})])
    assert hook.next_taken()["alerts"][0]["alert"] == "well"
    broker.stop()
