"""A year of hourly readings from three airports, if the real data is there."""
import csv
import datetime
import json

import pytest

from stack.process import ROOT

WEATHER = ROOT.parent / "shared/data/weather/weather.csv"
needs_weather = pytest.mark.skipif(not WEATHER.exists(),
                                   reason=f"the real data is not at {WEATHER}")


def read_weather():
    """The messages, and the rows that each device must end up with."""
    messages, expected = [], {}
    with open(WEATHER, newline="") as file:
        for line in csv.DictReader(file):
            device, time = line.pop("origin"), line.pop("time_hour")
            fields = {name: None if text == "NA" else json.loads(text)
                      for name, text in line.items()}
            messages.append((f"devices/{device}/data", json.dumps({"time": time, **fields})))
            expected.setdefault(device, []).append({
                "time": datetime.datetime.strptime(time, "%Y-%m-%dT%H:%M:%SZ"),
                **{name: value for name, value in fields.items() if value is not None}})
    assert len(messages) == 26115
    return messages, expected
