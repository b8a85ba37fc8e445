"""Messages and requests that are legal, or nearly, and cost as much as they can."""
import json

TYPES = [
    {"name": "keyed", "topic": "keyed", "device": "key"},
    {"name": "tiny", "topic": "tiny/{device}", "datafifo": {"m": 1, "n": 100}},
    {"name": "endless", "topic": "endless/{device}", "datafifo": {"m": 1, "n": 0}},
    {"name": "huge", "topic": "huge/{device}", "datafifo": {"m": 100000, "n": 2}},
    {"name": "packed", "topic": "packed/{device}", "page_encoding": "packed",
     "datafifo": {"m": 200, "n": 1}},
    {"name": "enveloped", "topic": "enveloped/{device}", "values": "object", "time": "time"},
    *({"name": name, "topic": name + "/{device}", "format": name}
      for name in ("csv", "cbor", "xml", "influx", "senml")),
    {"name": "plain", "topic": "devices/{device}/data"},
]
MIB = 1 << 20


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def many_strangers():
    return "keyed", compact({f"stranger{i}": {"v": "x" * 305} for i in range(3000)})


def long_envelope():
    return compact({"time": "x" * 70000, "object": [1] * 20000})


def heavy_trees(device):
    """Each takes jansson over 50 MiB if it is parsed whole, and none gives a point."""
    return [(f"devices/{device}/data", compact({"v": [{}] * 340000})),
            (f"devices/{device}/data", compact([{}] * 340000)),
            (f"csv/{device}", "a\n" + "," * (MIB - 10)),
            (f"cbor/{device}", b"\x81\x9f" + b"\xa0" * (MIB - 10) + b"\xff"),
            (f"xml/{device}", "<r>" + '<a b=""/>' * 116000 + "</r>"),
            (f"influx/{device}", "m a=nan\n" * 130000),
            (f"senml/{device}", compact([{"v": None}] * 95000))]


def batches(topic, count, size=130000):
    """The numbers below `count`, in messages of up to a MiB."""
    return [(topic, compact(list(range(first, min(first + size, count)))))
            for first in range(0, count, size)]


def ever_new_fields(device):
    return [(f"devices/{device}/data", {f"f{point}_{i}": i for i in range(2000)})
            for point in range(400)]


def large_values(device, count):
    return [(f"devices/{device}/data", {f"f{i}": "x" * 60000}) for i in range(count)]
