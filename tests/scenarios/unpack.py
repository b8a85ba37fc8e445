"""A second reader of packed pages, written from schema/packed/FORMAT.md to check that text."""
import datetime
import itertools
import struct

import bson

EPOCH = datetime.datetime(1970, 1, 1)


def signed(number):
    return (number + 2**63) % 2**64 - 2**63


def unzigzag(number):
    return -(number + 1) // 2 if number % 2 else number // 2


def as_double(bits):
    return struct.unpack("<d", struct.pack("<q", bits))[0]


class Reader:
    def __init__(self, packed):
        version, size = struct.unpack_from("<BI", packed)
        assert version in (1, 2)
        self.texts = packed[5:5 + size]
        self.stream = int.from_bytes(packed[5 + size:], "little")

    def text(self, size):
        text, self.texts = self.texts[:size], self.texts[size:]
        return text.decode()

    def bits(self, count):
        number = self.stream & (1 << count) - 1
        self.stream >>= count
        return number

    def of_length(self, length):
        return length and self.bits(length - 1) | 1 << length - 1

    def wide(self):
        return self.of_length(self.bits(7))

    def coded(self, k):
        zeros = next(count for count in range(65) if self.bits(1))
        return self.of_length(zeros + k) if zeros else self.bits(k)

    def table(self):
        """The bin of each code, which is written as text."""
        lengths = [self.bits(3) for _ in range(self.bits(6) + 1)]
        bins, code = {}, 0
        for length in range(1, 8):
            code *= 2
            for number in (number for number, own in enumerate(lengths) if own == length):
                bins[f"{code:0{length}b}"] = number
                code += 1
        return bins

    def from_table(self, bins):
        code = ""
        while code not in bins:
            assert len(code) < 7
            code += str(self.bits(1))
        plain = max(bins[code] // 4 - 1, 0)
        return bins[code] - 4 * plain << plain | self.bits(plain)

    def coded_residuals(self, count):
        """With the first step in front."""
        k, runs = self.bits(6), self.bits(1)
        run_k = self.bits(6 * runs)
        found = [self.wide()] + [0] * (runs and self.coded(run_k))
        while len(found) < count:
            found += [self.coded(k) + runs] + [0] * (runs and self.coded(run_k))
        return found

    def list(self, count):
        least, unit = unzigzag(self.wide()), self.wide()
        if unit == 0:
            return [least] * count
        order = self.bits(2)
        if order == 3:
            order, bins, first = self.bits(2), self.table(), self.wide()
            rest = [self.from_table(bins) for _ in range(count - 1)]
        else:
            first, *rest = self.coded_residuals(count)
        if order > 0:
            rest = map(unzigzag, rest)
        steps = [first, *(itertools.accumulate(rest) if order == 2 else rest)]
        return [signed(least + step * unit)
                for step in (itertools.accumulate(steps) if order else steps)]

    def series(self, count):
        if count == 0:
            return []
        if not self.bits(1):
            return self.list(count)
        entries = self.list(self.wide())
        return [entries[index] for index in self.list(count)]

    def column(self, rows):
        """Its depth, its key, and the rows that it has a value in."""
        depth, key = self.bits(5), self.text(self.texts.index(0) + 1)[:-1]
        tags = self.series(rows)
        one = 10 ** self.bits(5)
        scaled = iter(self.series(sum(tag in (1, 2, 3, 4, 12, 13) for tag in tags)))
        doubles = iter(self.series(tags.count(5)))
        distinct = [self.text(size) for size in self.series(6 in tags and self.wide())]
        indexes = iter(self.series(tags.count(6)))

        def value(tag):
            if tag > 11:
                bits = struct.unpack("<q", struct.pack("<d", float(next(scaled)) / one))[0]
                return as_double(bits + (1 if tag == 13 else -1))
            if tag > 6:
                return [False, True, None, {}, []][tag - 7]
            if tag == 6:
                return distinct[next(indexes)]
            if tag == 5:
                return as_double(next(doubles))
            digits = next(scaled)
            if tag == 2 or digits % one:
                return float(digits) / one
            if tag == 4:
                return EPOCH + datetime.timedelta(milliseconds=digits // one)
            return digits // one if tag == 1 else bson.Int64(digits // one)

        return depth, key, {row: value(tag) for row, tag in enumerate(tags) if tag}


def unpack(packed):
    reader = Reader(packed)
    rows = [{} for _ in range(reader.wide())]
    parents = {0: rows}
    for _ in range(reader.wide()):
        depth, key, values = reader.column(len(rows))
        parents[depth + 1] = values
        for row, value in values.items():
            parent = parents[depth][row]
            if isinstance(parent, list):
                parent.append(value)
            else:
                parent[key] = value
    return rows


def rows_of(page):
    """Both laps, as `data` would hold them."""
    return page["data"] + (unpack(page["packed"])[len(page["data"]):] if "packed" in page else [])
