"""Pictures and other files: what is taken, how it is kept, and reading it back."""
import base64
import json
import signal
import subprocess

import pytest
from bson import ObjectId

from history import Asker
from pictures import (CAMERA, count_files, in_parts, jpeg, sha256, stored_file, stored_files,
                      text_of, video)
from site_under_test import NOWHERE, numbered, ringstore
from stack.mosquitto import PROGRAM
from stack.process import wait_for

MIB = 1 << 20


def fetch(asker, device, file_id):
    data, offset = b"", 0
    while offset is not None:
        reply = asker.ask(device, media=file_id, offset=offset)
        data, offset = data + base64.b64decode(reply["data"]), reply["next"]
    assert (reply["size"], reply["sha256"]) == (len(data), sha256(data))
    return data


def ids_of(asker, device):
    return [point["fields"]["image.id"] for point in asker.all(device, {"after": -1})]


def causes(site):
    return [reject["cause"] for reject in site.db.rejects.find()]


def get(site, *arguments):
    return subprocess.check_output([PROGRAM, "media", "get", *map(str, arguments),
                                    "--mongodb-uri", site.uri, "--database", site.db.name])


@pytest.mark.threads
@pytest.mark.both_forms
def test_every_way_of_sending_a_file_gives_the_same_bytes(site):
    broker = site.broker([CAMERA], flush_interval="1h")
    picture, large, clip = jpeg(1, 5000), jpeg(2, 2 * MIB), video(3, 3 * MIB)
    table = b"time,temp\n2025-05-17,8.5\n"
    sent = [
        ([("cam/c", picture)], picture),
        ([("cam/c", picture + bytes(100))], picture + bytes(100)),
        ([("cam/c", text_of(picture))], picture),
        ([("cam/c", base64.encodebytes(picture))], picture),
        ([("cam/c", base64.urlsafe_b64encode(picture).rstrip(b"="))], picture),
        ([("cam/c", "DATA:image/jpg;base64," + text_of(picture) + "\r\n")], picture),
        ([("cam/c", json.dumps({"image": text_of(picture), "v": 8}).replace("/", "\\/"))], picture),
        (in_parts("cam/c", picture, 700), picture),
        (in_parts("cam/c", b"data:image/jpeg;base64," + base64.b64encode(large), 99999), large),
        ([("cam/c", clip)], clip),
        ([("cam/c", text_of(clip))], clip),
        ([("cam/c", table)], table),
        ([("cam/c", "data:text/csv;charset=utf-8;base64," + text_of(table))], table),
        ([("cam/c", b"{" + clip)], b"{" + clip),
        ([("cam/c", {"log": [1, 2]})], b'{"log": [1, 2]}')]
    broker.publish(message for messages, _ in sent for message in messages)
    wanted = [data for _, data in sent]
    asker = Asker(broker)
    asker.hurry()
    ids = wait_for(lambda: len(asker.ask("c", last=99)["points"]) == len(sent)
                   and ids_of(asker, "c"), "the points")
    assert [fetch(asker, "c", file_id) for file_id in ids] == wanted
    assert not site.pages("c") and count_files(site) == 0

    assert broker.stop() == 0
    broker.start().settle()
    assert stored_files(site, "c") == wanted and not causes(site)
    assert [row["image"]["media_type"] for row in site.rows("c")] == \
        ["image/jpeg"] * 9 + ["video/mp4"] * 2 + ["text/plain", "text/csv"] \
        + ["application/octet-stream", "text/plain"]
    assert site.rows("c")[6]["v"] == 8
    asker = Asker(broker)
    asker.hurry()
    assert [fetch(asker, "c", file_id) for file_id in ids_of(asker, "c")] == wanted
    assert site.db["media.files"].count_documents({}) == 4
    for number in (0, 9):
        file_id = site.rows("c")[number]["image"]["id"]
        assert get(site, "c", file_id) == wanted[number]
        for offset, length in ((7, 100), (MIB - 5, MIB + 10), (3 * MIB - 1, 5), (4 * MIB, 1)):
            assert get(site, "c", file_id, "--offset", offset, "--length", length) \
                == wanted[number][offset:offset + length]
    assert "Read 15 files" in site.run("verify").stdout


def test_bad_files_are_rejected_with_their_cause_and_lose_nothing_else(site):
    broker = site.broker([CAMERA], max_file="2MiB")
    picture = jpeg(1)
    with_thumbnail = picture[:2] + b"\xff\xe1\0\x08\xff\xd8\xff\0\xff\xd9" + picture[2:]
    bad = [
        ([("cam/c", with_thumbnail[:-20])], "JPEG is cut short"),
        ([("cam/c", b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR" + bytes(17))], "PNG is cut short"),
        ([("cam/c", text_of(picture)[:400] + "!" + text_of(picture)[400:])], "0x21"),
        ([("cam/c", '{"image": "' + text_of(picture)[:100])], "ends early"),
        ([("cam/c", {"image": text_of(picture[:-9]), "v": 1})], 'field "image": the JPEG'),
        ([("cam/c", {"image": 5, "v": 2})], "base64 text"),
        (in_parts("cam/c", picture[:-9], 300), "JPEG is cut short"),
        ([("cam/c", video(1, 2 * MIB + 1))], "max_file"),
        ([("cam/c", video(1, 4 * MIB))], "max_file"),
        ([("cam/c/part/x/2/3", b"x")], "no part 1"),
        ([("cam/c/part/x/0/3", b"x")], "numbers from 1")]
    broker.store([message for messages, _ in bad for message in messages] + [("cam/c", picture)])
    assert len(causes(site)) == site.db.rejects.count_documents({"device": "c"}) == len(bad)
    for cause, (_, expected) in zip(causes(site), bad):
        assert expected in cause
    assert [row.get("v") for row in site.rows("c")] == [1, 2, None]
    assert stored_files(site, "c") == [picture] and count_files(site) == 1


def test_small_files_share_bundles_and_go_when_the_ring_passes_them(site):
    broker = site.broker([{**CAMERA, "datafifo": {"m": 10, "n": 3}}], flush_interval="1h")
    files = [video(0, MIB + 1)] + [jpeg(seed, 290000) for seed in range(1, 30)]
    broker.store(("cam/c", data) for data in files)
    assert stored_files(site, "c") == files
    assert site.db.media.count_documents({}) <= 10
    asker = Asker(broker)
    first = ids_of(asker, "c")[:2]
    assert fetch(asker, "c", first[1]) == files[1]

    broker.store(("cam/c", {"image": None, "v": v}) for v in range(10))
    assert stored_files(site, "c") == files[10:] and count_files(site) == 20
    assert site.db["media.chunks"].count_documents({}) == 0
    assert site.db["media.files"].count_documents({}) == 0
    assert [asker.ask("c", media=gone)["error"]["code"] for gone in first] == ["unknown_file"] * 2
    broker.wait_for_counter("files_reclaimed", 10)

    assert broker.stop() == 0
    site.run("device", "resize", "c", "--m", 5, "--n", 3, "--yes")
    assert stored_files(site, "c") == files[25:] and count_files(site) == 5
    site.db.pages.update_many({}, {"$unset": {"data.$[].image": 1, "summary": 1}})
    assert "no point refers to: 5" in site.run("verify", code=1).stdout
    broker.start().wait_for_counter("files_reclaimed", 5)


def test_no_id_reaches_the_file_of_another_device(site):
    broker = site.broker([CAMERA, {"name": "plain", "topic": "devices/{device}/data",
                                   "datafifo": {"m": 1, "n": 1}, "datatype": {"own": "media"}}])
    broker.store([("cam/secret", jpeg(1)), ("cam/other", jpeg(2))])
    asker = Asker(broker)
    file = site.rows("secret")[0]["image"]
    assert fetch(asker, "secret", file["id"]) == jpeg(1)
    assert asker.ask("other", media=file["id"])["error"]["code"] == "unknown_file"
    for wrong in ("../x", file["id"][:-1], {"$ne": ""}):
        assert asker.ask("secret", media=wrong)["error"]["code"] == "bad_request"

    broker.store([("devices/secret/data", {"image": file}), ("devices/forger/data", {"a": file})])
    assert asker.ask("forger", last=1)["points"][0]["fields"]["a.id"] == file["id"]
    site.run("verify")


@pytest.mark.threads
def test_parts_survive_a_crash_come_in_any_order_and_expire(site):
    broker = site.broker([CAMERA], upload_timeout="1h")
    clip, other = video(1, 2 * MIB), video(2, 5000)
    parts = in_parts("cam/c", clip, 300000)
    broker.publish([parts[0], parts[3], parts[1], parts[0], *in_parts("cam/d", other, 999)[:3]])
    broker.end(signal.SIGKILL)
    broker.start().publish([*parts[:1:-1], parts[6]])
    wait_for(lambda: site.pages("c"), "the point")
    assert stored_files(site, "c") == [clip]

    another = other[:1500] + bytes(3500)
    broker.publish(in_parts("cam/d", another, 999))
    wait_for(lambda: site.pages("d"), "the point")
    assert stored_files(site, "d") == [another]

    broker.publish(parts[:2])
    assert broker.stop() == 0
    broker.options["upload_timeout"] = "100ms"
    broker.start().wait_for_counter("uploads_expired", 1)
    broker.settle()
    assert "2 of 7 parts came, and not part 3" in causes(site)[-1]
    assert len(site.rows("c")) == 1


def test_abandoned_files_make_way_for_new_ones(site):
    broker = site.broker([CAMERA], memory_max="1MiB", upload_timeout="1h")
    broker.publish([(f"cam/junk/part/{name}/1/1000000", b"x") for name in range(100)]
                   + [("cam/c", video(1, 2 * MIB))])
    wait_for(lambda: site.pages("c") and causes(site), "the file")
    assert stored_files(site, "c") == [video(1, 2 * MIB)] and "memory_max" in causes(site)[0]


def test_a_picture_sent_again_with_its_time_is_stored_once(site):
    broker = site.broker([{**CAMERA, "format": "json", "datatype": {"shots": ["media"]}}])
    messages = [("cam/c", {"ts": 1700000000 + seed,
                           "shots": [text_of(jpeg(seed)), text_of(jpeg(9))]}) for seed in (1, 2, 1)]
    broker.store(messages)
    broker.store(messages)
    assert [[stored_file(site, "c", file) for file in row["shots"]] for row in site.rows("c")] \
        == [[jpeg(1), jpeg(9)], [jpeg(2), jpeg(9)]]
    assert count_files(site) == 4


def test_waiting_files_are_readable_without_mongodb(site):
    broker = site.broker([CAMERA], mongodb_uri=NOWHERE)
    broker.wait_for_database("down")
    broker.publish([("cam/c", jpeg(1))])
    asker = Asker(broker)
    file_id = asker.ask("c", last=1)["points"][0]["fields"]["image.id"]
    assert fetch(asker, "c", file_id) == jpeg(1)
    assert asker.ask("c", media="0" * 24 + "-00-000000")["error"]["code"] == "unavailable"


def test_readings_are_stored_while_files_cannot_be(mongod, site_on):
    site = site_on(mongod.uri)
    broker = site.broker([CAMERA, {"name": "plain", "topic": "devices/{device}/data"}])
    broker.wait_for_database("up")
    hang = {"failCommands": ["insert"], "namespace": f"{site.db.name}.media",
            "blockConnection": True, "blockTimeMS": 3000, "errorCode": 91}
    mongod.admin("configureFailPoint", "failCommand", mode="alwaysOn", data=hang)
    broker.publish([(f"cam/c{seed}", jpeg(seed)) for seed in range(100)])
    broker.publish(numbered("d", range(5)))
    broker.wait_for_counter("stored", 5)
    assert site.db.pages.distinct("device") == ["d"]
    mongod.admin("configureFailPoint", "failCommand", mode="off")
    broker.settle()
    assert stored_files(site, "c99") == [jpeg(99)] and count_files(site) == 100


@pytest.mark.unsanitized
def test_a_burst_and_a_file_of_256_mib_stay_within_memory_max(site):
    def peak():
        status = open(f"/proc/{broker.pid}/status").read()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    broker = site.broker([CAMERA], memory_max="64MiB")
    broker.wait_for_database("up")
    before = peak()
    picture, piece = jpeg(1, 290000), video(1, MIB)
    broker.publish((f"cam/c{number % 7}", picture) for number in range(300))
    for number in range(256):
        broker.publish([(f"cam/big/part/x/{number + 1}/256", piece)])
    broker.settle()
    file = site.rows("big")[0]["image"]
    assert file["size"] == 256 * MIB and broker.counters["files_stored"] == 301
    assert get(site, "big", file["id"], "--offset", 255 * MIB) == piece
    assert peak() - before < 64 * MIB
    site.client.drop_database(site.db.name)


def test_put_export_and_verify(site, tmp_path):
    device = "../<cam>"
    files = {"a.jpg": jpeg(1), "b.CSV": b"a,b\n1,2\n", "c.mp4": video(1, 2 * MIB)}
    for name, data in {**files, "cut.jpg": jpeg(2)[:-5]}.items():
        (tmp_path / name).write_bytes(data)
    paths = [tmp_path / name for name in files]
    assert "name the device" in site.run("media", "put", *paths, code=2).stderr
    failure = site.run("media", "put", device, *paths, tmp_path / "cut.jpg", code=1).stderr
    assert "cut.jpg: the JPEG is cut short" in failure
    assert not site.pages(device)
    assert site.db.media.count_documents({}) + site.db["media.chunks"].count_documents({}) == 0
    assert "stored: 3" in site.run("media", "put", device, *paths, "--file-times").stdout
    assert "already: 3" in site.run("media", "put", device, *paths, "--file-times").stdout
    assert stored_files(site, device) == list(files.values()) and count_files(site) == 3

    out = tmp_path / "out/new"
    assert "written: 0" in site.run("media", "export", device, out, "--to", "-1d").stdout
    assert "written: 3" in site.run("media", "export", device, out, "--from", "-1h").stdout
    assert {path.suffix: path.read_bytes() for path in out.iterdir()} \
        == {name[1:].lower(): data for name, data in files.items()}
    assert "already: 3" in site.run("media", "export", device, out).stdout

    ids = [row["image"]["id"] for row in site.rows(device)]
    site.db.media.update_one({"_id": ObjectId(ids[0][:24])}, {
        "$set": {"files.0.data": bytes(len(jpeg(1)))}, "$unset": {"files.1": 1}})
    site.db["media.chunks"].delete_one({"n": 1})
    report = site.run("verify", code=1).stdout
    for file_id, problem in zip(ids, ("sha256", "missing", "incomplete")):
        assert any(file_id in line and problem in line for line in report.splitlines())
    site.run("verify", "--skip-files")
    assert "damaged" in site.run("media", "get", device, ids[0], code=1).stderr


def test_the_simulated_camera_put_through_a_broker_and_a_replay(site, tmp_path):
    def through_broker(*arguments):
        return subprocess.check_output([PROGRAM, *map(str, arguments), "--broker", broker.url])

    broker = site.broker([CAMERA, {"name": "mistaken", "topic": "wrong/{device}"}])
    camera = ["simulate", "--kind", "camera", "--devices", 1, "--topic", "cam/{device}"]
    through_broker(*camera, "--count", 2, "--step", "6h")
    through_broker(*camera, "--count", 1)
    (tmp_path / "clip").write_bytes(video(1, 2 * MIB))
    through_broker("media", "put", "c", tmp_path / "clip", "--topic", "cam/c")
    assert "does not have it" in ringstore("media", "put", "e", tmp_path / "clip", "--topic", "cam",
                                           "--broker", broker.url, code=1).stderr
    broker.received = 7
    broker.store([("wrong/w", jpeg(1))])
    drawn = stored_files(site, "camera-0001")
    assert len(set(drawn)) == 3 and all(data.startswith(b"\x89PNG") for data in drawn)
    assert through_broker("media", "get", "c", site.rows("c")[0]["image"]["id"]) \
        == video(1, 2 * MIB)

    mended = {"types": [{**CAMERA, "topic": "wrong/{device}"}]}
    (tmp_path / "mended.json").write_text(json.dumps(mended))
    assert "is a file (image/jpeg)" in causes(site)[0]
    site.run("rejects", "--replay", "--types-file", tmp_path / "mended.json")
    assert stored_files(site, "w") == [jpeg(1)]
