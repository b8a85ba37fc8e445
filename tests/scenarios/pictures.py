"""Files for tests to send, and reading them back from the stored format alone."""
import base64
import hashlib
import json
import random
import struct
from pathlib import Path

import gridfs
from bson import ObjectId

CAMERA = {"name": "camera", "kind": "media", "topic": "cam/{device}",
          "datatype": {"image": "media"}}
_LINES = (Path(__file__).parent / "data/payload_cases.jsonl").read_text().splitlines()
_JPEG = next(bytes.fromhex(case["payload_hex"]) for case in map(json.loads, _LINES)
             if case["name"] == "frigate-snapshot")


def jpeg(seed, size=1000):
    """A real JPEG of about this size, with noise in its comments."""
    noise = random.Random(seed).randbytes(size)
    comments = [noise[at:at + 60000] for at in range(0, size, 60000)]
    return _JPEG[:2] + b"".join(b"\xff\xfe" + struct.pack("!H", len(text) + 2) + text
                                for text in comments) + _JPEG[2:]


def video(seed, size):
    return b"\0\0\0\x18ftypisom" + random.Random(seed).randbytes(size - 12)


def text_of(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def in_parts(topic, data, size, name="f"):
    count = -(-len(data) // size)
    return [(f"{topic}/part/{name}/{number + 1}/{count}", data[number * size:(number + 1) * size])
            for number in range(count)]


def stored_file(site, device, file):
    bundle_id, number, offset = file["id"].split("-")
    bundle = site.db.media.find_one({"_id": ObjectId(bundle_id), "device": device})
    entry = bundle["files"][str(int(number, 16))]
    data = entry.get("data") or gridfs.GridFS(site.db, "media").get(bundle["gridfs"]).read()
    assert entry["offset"] == int(offset, 16)
    assert (len(data), sha256(data)) == (file["size"], file["sha256"])
    return data


def stored_files(site, device, field="image"):
    return [stored_file(site, device, row[field]) for row in site.rows(device) if field in row]


def count_files(site, **which):
    return sum(len(bundle["files"]) for bundle in site.db.media.find(which))
