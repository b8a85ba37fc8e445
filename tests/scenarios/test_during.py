"""Statistics of only some hours, from the ring and from rollups."""
import datetime
import random
import zoneinfo

import pytest

from history import Asker

ZONE = "Europe/Berlin"
MINUTE, HOUR, DAY = 60000, 3600000, 86400000
BEFORE_CHANGES = {"spring": 1743116400000, "autumn": 1761256800000}
HOURS = {
    "22:00-06:00": lambda day, hour: hour >= 22 or hour < 6,
    "Mon-Fri 6-22": lambda day, hour: day < 5 and 6 <= hour < 22,
    "sat 23:00 – 03:00": lambda day, hour: (day, hour) >= (5, 23) and (day, hour) < (6, 3),
    "sun,mon; fri 02:00-03:00,12:00-24:00": lambda day, hour: day in (6, 0) or day == 4 and (
        2 <= hour < 3 or hour >= 12),
    "02:30-07:15": lambda day, hour: 2.5 <= hour < 7.25}


def local(ms):
    return datetime.datetime.fromtimestamp(ms / 1000, zoneinfo.ZoneInfo(ZONE))


def holds(text, ms):
    clock = local(ms)
    return HOURS[text](clock.weekday(), clock.hour + clock.minute / 60)


def expected_days(text, points):
    """Each value holds for one step, and the meter rises by it meanwhile."""
    days = {}
    for ms, value in points[:-1]:
        if holds(text, ms):
            days.setdefault(local(ms).date(), []).append(value)
    return [{"count": len(values), "max": max(values), "first": values[0],
             "integral": pytest.approx(sum(values) / 12), "increase": sum(values)}
            for values in days.values()]


@pytest.mark.parametrize("season", BEFORE_CHANGES)
@pytest.mark.parametrize("ring_pages", [2, 1000], ids=["rollups", "ring"])
def test_all_statistics_through_a_change_of_the_clock(site, season, ring_pages):
    dice, start = random.Random(1), BEFORE_CHANGES[season]
    points = [(start + step * 5 * MINUTE, dice.randrange(1, 100)) for step in range(5 * 288 + 1)]
    broker = site.broker(page_points=20, ring_pages=ring_pages)
    broker.store(("devices/d/data", {"ts": ms, "w": value, "kwh": 100000 + sum(
        earlier for _, earlier in points[:index])}) for index, (ms, value) in enumerate(points))
    asker = Asker(broker)
    span = {"from": start, "to": points[-1][0], "every": "1d", "zone": ZONE}
    for text in HOURS:
        if ring_pages == 2 and "07:15" in text:
            reply = asker.ask("d", span, during=text)
            assert reply["partial"] and "do not fit" in reply["warnings"][0]
            continue
        expected = expected_days(text, points)
        found = asker.all("d", {**span, "during": text, "limit": 2, "stats": [
            "count", "max", "first", "integral", "increase"]}, "buckets")
        assert [{**day["fields"]["w"], "increase": day["fields"]["kwh"]["increase"]}
                for day in found] == expected, text
        plain = asker.ask(None, span, during=text, combine=True)
        assert "warnings" not in plain and [day["fields"]["w"]["count"] for day in plain[
            "buckets"]] == [day["count"] for day in expected], text


def test_a_value_holds_within_the_hours_without_a_point(site):
    start = BEFORE_CHANGES["spring"]
    broker = site.broker()
    broker.store([("devices/d/data", {"ts": start, "on": True})])
    asker = Asker(broker)
    nights = asker.ask("d", {"from": start, "to": start + 4 * DAY - HOUR}, zone=ZONE, every="1d",
                       during="00:00-06:00", stats=["durations"])["buckets"]
    assert [night["fields"]["on"]["durations"]["true"] / 3600 for night in nights] == [6, 6, 5, 6]
    for text in ("", "night", "25:00-03:00", "22:00", "mon-", "6-7x", "22:00-06:00 mon-fri"):
        assert "during" in asker.ask("d", during=text)["error"]["message"], text
    assert "only one" in asker.ask("d", during="6-7", latest=True)["error"]["message"]
