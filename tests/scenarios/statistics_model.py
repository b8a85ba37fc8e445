"""The statistics as docs/statistics.md defines them, over plain lists of (ms, fields).

A field that is None has no value from then on."""
import datetime
import json
import math
import re
import zoneinfo

import pytest

from site_under_test import EPOCH

HOUR = 3600000
USUAL = ["count", "min", "max", "mean", "sum"]
WEIGHTED = {"time_mean", "integral", "durations"}
SPANS = {"30m": HOUR // 2, "1h": HOUR}


def spell(ms):
    return (EPOCH + datetime.timedelta(milliseconds=ms)).isoformat(timespec="milliseconds") + "Z"


def is_number(value):
    return type(value) in (int, float)


def differs(a, b):
    return a != b or is_number(a) != is_number(b)


def span_of(ms, every, zone):
    if every == "all":
        return -math.inf, math.inf
    if every in SPANS:
        return ms - ms % SPANS[every], ms - ms % SPANS[every] + SPANS[every]
    day = datetime.datetime.fromtimestamp(ms // 1000, zoneinfo.ZoneInfo(zone)).replace(
        hour=0, minute=0, second=0, fold=0)
    if every == "1d":
        bounds = day, day + datetime.timedelta(days=1)
    else:
        months = {"1mo": 1, "3mo": 3, "1y": 12}[every]
        first = (day.year * 12 + day.month - 1) // months * months
        bounds = [day.replace(year=at // 12, month=at % 12 + 1, day=1)
                  for at in (first, first + months)]
    return tuple(int(bound.timestamp()) * 1000 for bound in bounds)


def elements(name, value):
    if not isinstance(value, list):
        return [(name, value)]
    return [(f"{name}.{index}", item) for index, item in enumerate(value)]


def series_of(points, names=None):
    """Each field's (ms, value), by time and then by arrival."""
    series = {}
    for ms, fields in sorted(points, key=lambda point: point[0]):
        for name, value in (item for field in fields.items() for item in elements(*field)):
            if not names or any(f"{name}.".startswith(f"{wanted}.") for wanted in names):
                series.setdefault(name, []).append((ms, value))
    return series


def number_in(value):
    """None unless it is a number, or a text that plainly is one."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
        return float(value)
    return value if is_number(value) else None


def end_of_fall(values, at, highest, room=5):
    """The index at which the counter is back, or None if it has been reset."""
    later = [index for index in range(at + 1, len(values)) if values[index] != 0]
    is_lone = at == len(values) - 1 and values[at - 1] != 0 and room == 5
    return next((index for index in later[:room] if values[index] >= highest),
                len(values) if is_lone else None)


def end_of_start(values, at):
    """For the first value after leading zeros: where it is decided, and the base if it is none."""
    for index in range(at + 1, len(values)):
        if values[index] > values[at]:
            return index, values[at] if values[at] >= 100 * (values[index] - values[at]) else None
        if 0 < values[index] < 0.9 * values[at]:
            return index, 0 if values[index] <= values[at] / 10 else None
    return len(values), None


def end_of_leap(values, at, highest):
    """The index at which it is decided, and whether it was a glitch."""
    top, room = values[at], 5
    for index in range(at + 1, len(values)):
        value, leap, is_huge = values[index], top - highest, top >= 100 * highest > 0
        if is_huge and value == 0:
            continue
        room -= 1
        if is_huge and value < 0.9 * highest and room > 0:
            back = end_of_fall(values, index, highest, room)
            lows = [later for later in range(index, len(values)) if values[later] != 0]
            return back or (lows[room:] or [len(values)])[0], back is not None
        if value < 0.9 * top:
            return index, value > 0 and 0.9 * highest <= value <= highest + leap / 10
        if value - top >= 10 * leap or room == 0:
            return index, False
        top = max(top, value)
    return len(values), False


def rises(values):
    """What each value of a counter adds. None is negative."""
    added, highest, at, trusted_until = [0] * len(values), values[0] if values else 0, 1, 0
    while at < len(values):
        value, skip_to = values[at], None
        if value == 0 or at < trusted_until:
            pass
        elif value < 0.9 * highest:
            skip_to = end_of_fall(values, at, highest)
            lows = [index for index in range(at, len(values)) if values[index] != 0]
            trusted_until = 0 if skip_to else (lows[5:] or [len(values)])[0]
        elif at >= 2 and not any(values[:at]):
            trusted_until, base = end_of_start(values, at)
            if base is not None:
                skip_to, highest = trusted_until, base
        elif 0.9 * value > highest:
            end, is_glitch = end_of_leap(values, at, highest)
            skip_to, trusted_until = (end, 0) if is_glitch else (None, end)
        if not skip_to and value != 0 and not 0.9 * highest <= value < highest:
            added[at], highest = value - highest if value >= highest else value, value
        at = skip_to or at + 1
    return added


class Cell:
    def __init__(self):
        self.values, self.held, self.steps, self.changes = [], [], [], 0

    def result(self, stats):
        values = [value for _, value in sorted(self.values, key=lambda item: item[0])]
        numbers = [number for number in map(number_in, values) if number is not None]
        held = [(number_in(value), ms) for value, ms in self.held if number_in(value) is not None]
        found = {"changes": self.changes}
        if numbers or self.steps:
            found.update(increase=sum(rise for rise, _ in self.steps),
                         delta=sum(delta for _, delta in self.steps))
        if values:
            found.update(first=values[0], last=values[-1])
        if numbers or held:
            found.update(count=len(numbers), integral=sum(value * ms for value, ms in held) / HOUR)
        if held:
            found["time_mean"] = found["integral"] * HOUR / sum(ms for _, ms in held)
        for value, ms in self.held:
            text = f"{value:g}" if is_number(value) else json.dumps(value).strip('"')
            durations = found.setdefault("durations", {})
            durations[text] = durations.get(text, 0) + ms / 1000
        if numbers:
            found.update(min=min(numbers), max=max(numbers), sum=sum(numbers),
                         mean=sum(numbers) / len(numbers))
            for percent in (0, 50, 95):
                rank = max(-(-percent * len(numbers) // 100), 1)
                found[f"p{percent}"] = sorted(numbers)[rank - 1]
            east, north = (sum(part(math.radians(number)) for number in numbers)
                           for part in (math.sin, math.cos))
            if math.hypot(east, north) > 1e-6:
                found["circular_mean"] = round(math.degrees(math.atan2(east, north)), 9) % 360
        return {name: found[name] for name in stats if name in found}


def add_steps(cell_at, readings, request):
    """Each belongs to the time before its number."""
    numbers = [(ms - (index == 0 or readings[index - 1][0] < ms), number_in(value))
               for index, (ms, value) in enumerate(readings) if number_in(value) is not None]
    added = rises([number for _, number in numbers])
    for (_, before), (ms, number), rise in zip(numbers, numbers[1:], added[1:]):
        if request["from"] <= ms < request["to"]:
            cell_at(ms)[0].steps.append((rise, number - before))


def add_series(cell_at, series, request):
    low, high = request["from"], request["to"]
    readings = [item for item in series if item[1] is not None]
    if {"increase", "delta"} & set(request.get("stats", ())):
        add_steps(cell_at, readings, request)
    for index, (ms, value) in enumerate(readings):
        if low <= ms < high:
            cell_at(ms)[0].values.append((ms, value))
            cell_at(ms)[0].changes += index > 0 and differs(value, readings[index - 1][1])
    for (ms, value), (following, _) in zip(series, [*series[1:], (high, None)]):
        end = -math.inf if value is None else min(high, following,
                                                  ms + request.get("hold", math.inf))
        ms = max(ms, low)
        while ms < end and WEIGHTED & set(request.get("stats", ())):
            cell, bucket_end = cell_at(ms)
            cell.held.append((value, min(end, bucket_end) - ms))
            ms = bucket_end


def buckets(devices, request):
    """Of the devices' points together. The request's times are in ms, and in the past."""
    table = {}

    def bucket_at(ms):
        start, end = span_of(ms, request["every"], request.get("zone", "UTC"))
        return table.setdefault(request["from"] if start == -math.inf else start, {}), end

    for points in devices:
        for ms, fields in points:
            if request["from"] <= ms < request["to"] and set(map(type, fields.values())) != {
                    type(None)}:
                bucket_at(ms)
        for name, series in series_of(points, request.get("fields")).items():
            add_series(lambda ms: (bucket_at(ms)[0].setdefault(name, Cell()), bucket_at(ms)[1]),
                       series, request)
    return [{"time": spell(start), "fields": {
        name: found for name, cell in cells.items()
        if (found := cell.result(request.get("stats", USUAL)))}}
        for start, cells in sorted(table.items())]


def changed(points, request):
    """The times of the points."""
    last, found = {}, []
    for ms, fields in sorted(points, key=lambda point: point[0]):
        chosen = {name: value for name, value in fields.items() if name in request["fields"]}
        if request["from"] <= ms < request["to"] and any(
                name not in last or differs(last[name], value) for name, value in chosen.items()):
            found.append(spell(ms))
        last.update(chosen)
    return found


def latest(points, is_whole=True):
    found = {}
    for ms, fields in sorted(points, key=lambda point: point[0]):
        for name, value in fields.items():
            is_new = is_whole or name in found
            holds = name in found and not differs(found[name]["value"], value)
            found[name] = {"time": spell(ms), "value": value,
                           "since": found[name]["since"] if holds else spell(ms),
                           "is_known": found[name]["is_known"] if holds else is_new}
    return {name: {key: field[key] for key in ("time", "value", "since")[:2 + field["is_known"]]}
            for name, field in found.items()}


def without_seq(answer):
    return {name: {key: part for key, part in field.items() if key != "seq"}
            for name, field in answer.items()}


def nearly(expected):
    if isinstance(expected, dict):
        return {key: nearly(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(nearly, expected))
    return pytest.approx(expected, abs=1e-6) if is_number(expected) else expected
