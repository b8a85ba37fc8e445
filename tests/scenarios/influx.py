"""Asking in InfluxQL, and statements as Grafana's query editor makes them."""
import datetime
import urllib.parse

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
SELECTORS = ["min", "max", "first", "last", "percentile"]
AGGREGATES = [*SELECTORS, "count", "sum", "mean", "median", "spread", "stddev"]
TRANSFORMS = ["derivative({})", "derivative({}, 1h)", "non_negative_derivative({}, 10s)",
              "difference({})", "non_negative_difference({})", "moving_average({}, 3)",
              "cumulative_sum({})"]

MATH = ["abs({})", "floor({})", "ceil({})", "round({})", "sqrt(abs({}))", "sin({})", "cos({})",
        "atan({})", "exp({} / 1000000)", "ln(abs({}) + 1)", "log2(abs({}) + 1)",
        "log10(abs({}) + 2)",
        "log(abs({}) + 1, 3)", "pow({}, 2)", "atan2({}, 3)"]


def results(client, statements, status=None, **parameters):
    reply = client.request("POST", "/query", urllib.parse.urlencode({"q": statements}), FORM,
                           status=status, **parameters).json
    return reply["error"] if status else reply["results"]


def rows(client, statement, **parameters):
    """Of its one series, with times in ms."""
    [result] = results(client, statement, epoch="ms", **parameters)
    assert set(result) <= {"statement_id", "series"}, result
    [series] = result.get("series", [{"values": []}])
    return series["values"]


def failure(client, statement, **parameters):
    [result] = results(client, statement, **parameters)
    assert set(result) == {"statement_id", "error"}, result
    return result["error"]


class Editor:
    """Draws statements about one measurement."""

    def __init__(self, dice, measurement, span, intervals, fields, tags, conditions):
        self.dice = dice
        self.measurement, self.span, self.intervals = measurement, span, intervals
        self.numbers, self.others = fields
        self.tags, self.conditions = tags, conditions

    def maybe(self, chance, *choices):
        return self.dice.choice(choices) if self.dice.random() < chance else ""

    def name(self, names, kind="field"):
        return f'"{self.dice.choice(names)}"' + self.maybe(0.3, f"::{kind}")

    def moment(self, ms):
        ms -= ms % self.dice.choice([1, 1000, 3600000])
        text = datetime.datetime.fromtimestamp(ms / 1000, datetime.timezone.utc).isoformat()
        return self.dice.choice([f"{ms}ms", f"{ms * 1000000}", f"'{text}'",
                                 f"'{text[:-6]}Z' - 2h + 120m"])

    def tag_condition(self):
        key = self.dice.choice(list(self.tags))
        one, other = (self.dice.choice(self.tags[key]) for _ in range(2))
        return self.name([key], "tag") + self.dice.choice([
            f" = '{one}'", f" != '{one}'", f" <> '{one}'", f" =~ /^({one}|{other})$/",
            f" =~ /^{one}$/", f" !~ /{one[-1]}$/", f" =~ /(?i){one[:-1].upper()}./"])

    def condition(self, depth=0):
        if depth < 2 and self.dice.random() < 0.4:
            word = self.dice.choice(["AND", "OR"])
            return f"({self.condition(depth + 1)} {word} {self.condition(depth + 1)})"
        return self.maybe(0.35, *self.conditions) or self.tag_condition()

    def period(self, length):
        start = self.dice.randrange(self.span[0] - length // 4, self.span[1])
        return (f"time {self.dice.choice(['>', '>='])} {self.moment(start)} AND "
                f"time {self.dice.choice(['<', '<='])} {self.moment(start + length)}")

    def where(self, length):
        period = self.period(length)
        return " AND ".join([self.condition()] * (self.dice.random() < 0.5) + [period])

    def call(self, functions):
        function = self.dice.choice(functions)
        takes_any = function in ("first", "last", "count") and self.dice.random() < 0.3
        more = f", {self.dice.choice([50, 75, 95, 99.9])}" if function == "percentile" else ""
        field = self.name(self.others if takes_any and self.others else self.numbers)
        return f"{function}({field}{more})", takes_any

    def aggregate(self, has_windows):
        call, takes_any = self.call(AGGREGATES)
        for _ in range(2):
            if has_windows and not takes_any and "stddev" not in call:
                call = (self.maybe(0.25, *TRANSFORMS) or "{}").format(call)
        return call if takes_any else call + self.maybe(0.2, " * 2", " / 1000", " - 1.5", " % 7")

    def columns(self, has_windows):
        number = self.name(self.numbers)
        special = self.maybe(
            0.15, f"integral({number})", f"integral({number}, 1h)", f"count(distinct({number}))",
            f"distinct({self.name(self.numbers + self.others)})", "mean(*)", "last(*) AS x",
            f"max({number}) - min({number})", f"{self.call(SELECTORS)[0]}, {number}, device")
        return special or ", ".join(self.aggregate(has_windows) + self.maybe(0.2, f' AS "c {i}"')
                                    for i in range(self.dice.choice([1, 1, 2, 3])))

    def points(self):
        a, b = (self.name(self.numbers) for _ in range(2))
        return self.dice.choice([
            "*", "*::field", a, f"{a}, {self.name(self.others or self.numbers)}, device::tag",
            f"({a} + {b}) / 2, -{a} AS minus", f"time, {a} * {b}, {a}", "/^[a-h]/",
            self.dice.choice(TRANSFORMS).format(a)])

    def select(self, is_by_device=False):
        interval, ms = self.dice.choice(self.intervals)
        kind = self.dice.choice(["points", "whole", "windows", "windows"])
        columns = self.points() if kind == "points" else self.columns(kind == "windows")
        groups = [self.maybe(1 if is_by_device else 0.5, '"device"::tag', "*", "gateway, device",
                             *['"gateway"'] * (not is_by_device))]
        if kind == "windows":
            groups.append(f"time({interval}{self.maybe(0.2, ', 7m', ', -20s')})")
        groups = ", ".join(filter(None, groups))
        return " ".join(filter(None, [
            f"SELECT {columns} FROM " + self.maybe(0.3, '"autogen".') + f'"{self.measurement}"',
            "WHERE " + self.where(ms * self.dice.randrange(1, 40)), groups and f"GROUP BY {groups}",
            kind == "windows" and self.maybe(0.8, *(
                f"fill({way})" for way in ("null", "none", "previous", "linear", 0, -1.5))),
            "integral" not in columns and self.maybe(0.2, "ORDER BY time DESC", "ORDER BY time"),
            "distinct" not in columns and "integral" not in columns
            and self.maybe(0.2, "LIMIT 1", "LIMIT 7", "LIMIT 4 OFFSET 2"),
            self.maybe(0.1, "SLIMIT 2", "SLIMIT 1 SOFFSET 1"),
            self.maybe(0.2, "tz('Asia/Kolkata')",
                       *["tz('America/New_York')"] * (interval != "7m"))]))


class SeriesEditor(Editor):
    """Also draws subqueries, math and the rarer functions, for series with any tags."""

    def keys(self, among):
        return self.dice.sample(among, self.dice.randrange(min(len(among), 3) + 1))

    def fill(self):
        return self.maybe(0.7, *(f" fill({way})" for way in ("null", "none", "previous", 0)))

    def rare(self):
        number, key = self.name(self.numbers), self.dice.choice(list(self.tags))
        end = self.dice.choice(["top", "bottom"])
        interval, ms = self.dice.choice(self.intervals)
        math = self.dice.choice(MATH)
        columns, has_windows = self.dice.choice([
            (f"{end}({number}, 3)", True), (f'{end}({number}, "{key}", 2)', True),
            (f'{end}({number}, 2), "{key}", {self.name(self.others)}', True),
            (f'mode("{self.others[0]}")', True), (f"elapsed({number}, 1s)", False),
            (f"elapsed(max({number}), 1m)", None), (math.format(number), False),
            (math.format(f"max({number})"), True), (f'"{self.numbers[0]}"::integer', False),
            (f'sum("{self.numbers[-1]}"::float) / 7', True)])
        groups = [f'"{key}"' for key in self.keys(list(self.tags))]
        if has_windows is None or (has_windows and self.dice.random() < 0.5):
            groups.append(f"time({interval})")
        return (f'SELECT {columns} FROM "{self.measurement}" WHERE {self.where(ms * 12)}'
                + " GROUP BY " * bool(groups) + ", ".join(groups))

    def inner(self, keys, interval, depth, period, may_fill=False):
        """A subquery with the column v."""
        source, field = f'"{self.measurement}"', self.name(self.numbers)
        if depth > 0:
            source, field = f"({self.inner(keys, interval, depth - 1, period)})", "v"
        condition = " AND ".join(filter(None, [
            self.maybe(0.3, "v > 5" if depth else self.tag_condition()), period]))
        groups = [f'"{key}"' for key in keys]
        if self.dice.random() < 0.3:
            column, fill = self.dice.choice([field, f"{field} * 2", f"difference({field})"]), ""
        else:
            column = self.dice.choice(["mean", "sum", "max", "min", "count", "spread"])
            column = f"{column}({field})"
            column = (self.maybe(0.2, "derivative({}, 1h)", "abs({})", "{} / 3.5")
                      or "{}").format(column)
            groups.append(f"time({interval})")
            fill = self.fill() if may_fill else ""
        return (f"SELECT {column} AS v FROM {source}" + " WHERE " * bool(condition) + condition
                + " GROUP BY " * bool(groups) + ", ".join(groups) + fill)

    def nested(self):
        (interval, _), (outer, ms) = sorted(self.dice.choices(self.intervals, k=2),
                                            key=lambda i: i[1])
        keys = self.keys(list(self.tags))
        is_raw = self.dice.random() < 0.25
        groups = [f'"{key}"' for key in (keys if is_raw else self.keys(keys))]
        has_windows = not is_raw and self.dice.random() < 0.6
        columns = self.dice.choice(["v", "v * 2 AS w", "*", "round(v)"] if is_raw else [
            "sum(v)", "mean(v)", "count(v)", "median(v)", "max(v), min(v)", "sum(v) / count(v)"])
        # InfluxDB answers nothing if a subquery's first window begins before the outer range.
        start = self.dice.randrange(*self.span) // ms * ms
        period = f"time >= {start}ms AND time < {start + self.dice.randrange(ms, 20 * ms)}ms"
        inside, outside = self.dice.choice(
            [(period, period), ("", period), *[(period, "")] * (not has_windows)])
        condition = " AND ".join(filter(None, [self.maybe(0.3, "v > 8"), outside]))
        # It also muddles the filled windows of series that the outer statement puts together.
        source = self.inner(keys, interval, self.dice.choice([0, 0, 1, 2]), inside,
                            may_fill=len(groups) == len(keys))
        return (f"SELECT {columns} FROM ({source})" + " WHERE " * bool(condition) + condition
                + " GROUP BY " * bool(groups or has_windows)
                + ", ".join(groups + [f"time({outer})"] * has_windows) + self.fill() * has_windows)
