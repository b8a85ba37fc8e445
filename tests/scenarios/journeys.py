"""Seeded journeys of known length, as a receiver with noise would report them."""
import math
import random

METRES_A_DEGREE = math.pi * 6371008.8 / 180


class Journey:
    """Its `fixes` are payloads. `noise` is in metres on each axis, and `drift` is the share of it
    that lasts from one fix to the next."""

    def __init__(self, seed, start, every, noise=5, drift=0, accuracy=None, place=(48, 11)):
        self.dice = random.Random(seed)
        self.time, self.every, self.noise, self.drift = start, every, noise, drift
        self.accuracy = accuracy
        self.lat, self.lon = place
        self.heading = self.dice.uniform(0, math.tau)
        self.error = (0, 0)
        self.metres = 0
        self.fixes = []
        self.report()

    def report(self):
        fresh = self.noise * math.sqrt(1 - self.drift ** 2)
        self.error = [old * self.drift + self.dice.gauss(0, fresh) for old in self.error]
        lat, lon = self.beside(*self.error)
        self.fixes.append({"ts": round(self.time * 1000), "lat": round(lat, 7),
                           "lon": round((lon + 180) % 360 - 180, 7),
                           **({"acc": self.accuracy} if self.accuracy else {})})

    def beside(self, north, east):
        return (self.lat + north / METRES_A_DEGREE,
                self.lon + east / METRES_A_DEGREE / math.cos(math.radians(self.lat)))

    def move(self, seconds, speed, turning=0.0):
        """`turning` is how far the heading wanders in a second, in radians."""
        for _ in range(round(seconds / self.every)):
            self.heading += self.dice.gauss(0, turning * math.sqrt(self.every))
            step = speed * self.every
            self.lat, self.lon = self.beside(step * math.cos(self.heading),
                                             step * math.sin(self.heading))
            self.metres += step
            self.time += self.every
            self.report()
        return self

    def rest(self, seconds):
        return self.move(seconds, 0)

    def turn(self, degrees):
        self.heading += math.radians(degrees)
        return self

    def keep_silent(self, seconds):
        self.time += seconds
        return self

    def misplace(self, index, metres, count=1):
        for fix in self.fixes[index:][:count]:
            fix["lat"] += metres / METRES_A_DEGREE
        return self

    def messages(self, device, fixes=None):
        return [(f"devices/{device}/data", fix) for fix in fixes or self.fixes]
