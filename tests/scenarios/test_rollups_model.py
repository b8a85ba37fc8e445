"""Answers from rollups, rings and memory together against a model that forgets nothing."""
import random

import pytest

from history import Asker
from rollup_model import MINUTE, Device, check, invent_request


@pytest.mark.parametrize("form, seed, rollups", [("plugin", 1, "1h:5y"),
                                                 ("bridge", 2, "10m:1d,1h:5y,1d:50y")])
@pytest.mark.slow
def test_whole_buckets_are_as_if_no_point_was_ever_overwritten(site, seed, rollups):
    dice = random.Random(seed)
    devices = [Device("a", dice), Device("b", dice), Device("late", dice, lateness=0.1),
               Device("dense", dice, steps=(1, MINUTE, 4 * MINUTE))]
    devices[-1].m, devices[-1].n = 5, 60
    broker = site.configure([device.type for device in devices], rollups=rollups)
    for number, flush_interval in enumerate(["1h", "0", "1h"], seed):
        broker.options["flush_interval"] = flush_interval
        broker.options["page_encoding"] = ["rows", "packed"][number % 2]
        asker = Asker(broker.start())
        asker.hurry()
        for _ in range(3):
            for device in devices:
                broker.publish([device.invent() for _ in range(dice.randrange(1, 150))])
                for _ in range(5):
                    doubted = check(asker, device.name, [device.points],
                                    invent_request(dice, device.clock))
                    assert device.lateness or doubted <= {"durations", "increase"}
            check(asker, None, [device.points for device in devices],
                  {**invent_request(dice, devices[0].clock), "combine": True})
        broker.stop()
    site.run("verify")
