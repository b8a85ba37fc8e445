"""Publishes numbered readings through two brokers, records each ack, injects faults, and audits.

Which faults come, and in which order, follows from the seed.
"""
import collections
import datetime
import json
import random
import shutil
import signal
import threading
import time
from dataclasses import dataclass, field

from pymongo.errors import PyMongoError

import odd_traffic as odd
from history import Asker
from mishaps import befall
from pictures import count_files, in_parts, jpeg, stored_files, text_of, video
from site_under_test import EPOCH, NOWHERE
from stack.process import wait_for
from wire import Publisher

TYPES = [{"name": "long", "topic": "long/{device}", "datafifo": {"m": 20, "n": 0}},
         {"name": "wrapping", "topic": "wrapping/{device}", "datafifo": {"m": 7, "n": 5}},
         {"name": "rolled", "topic": "rolled/{device}", "datafifo": {"m": 7, "n": 12},
          "rollups": "1m:100y,1h:100y"},
         {"name": "camera", "topic": "camera/{device}", "datafifo": {"m": 7, "n": 5},
          "datatype": {"image": "media"}},
         {"name": "clips", "topic": "clips/{device}", "kind": "media",
          "datafifo": {"m": 1, "n": 2}},
         *odd.TYPES]
BURST = 3
CLIP_EVERY = 60
PAUSE = 0.1


@dataclass
class Stream:
    """What one device sends through one broker."""
    type: str
    device: str
    source: int
    timed: bool  # it carries a time, and sends again what was not acknowledged
    sent: int = 0
    acked: list = field(default_factory=list)

    def next_numbers(self):
        first = len(self.acked) if self.timed else self.sent
        self.sent = max(self.sent, first + BURST)
        return range(first, first + BURST)

    def message(self, number):
        clock = {"ts": 1700000000 + number} if self.timed else {}
        image = {"image": text_of(jpeg(number))} if self.type == "camera" else {}
        return f"{self.type}/{self.device}", {**clock, **image, "v": number, "source": self.source}


def streams_for(source):
    own = [Stream(kind, f"{kind}-{timed}-{source}-{i}", source, timed)
           for kind in ("long", "wrapping") for timed in (False, True) for i in range(4)]
    own += [Stream("camera", f"camera-{timed}-{source}", source, timed) for timed in (False, True)]
    own += [Stream("rolled", f"rolled-{timed}-{source}", source, timed) for timed in (False, True)]
    return own + [Stream("long", f"shared-{timed}-{i}", source, timed)
                  for timed in (False, True) for i in range(2)]


class Load(threading.Thread):
    def __init__(self, port, source):
        super().__init__(daemon=True)
        self.port = port
        self.streams = streams_for(source)
        self.bursts = 0
        self.pause = PAUSE
        self.stopping = threading.Event()
        self.turn = threading.Lock()  # whoever holds it keeps the devices quiet

    def _burst(self, publisher):
        readings = [(stream, number) for stream in self.streams for number in stream.next_numbers()]
        with self.turn:
            acked = publisher.publish(stream.message(number) for stream, number in readings)
            if self.bursts % CLIP_EVERY == 0:
                publisher.publish([("clips/shared", video(self.bursts, 1100000))])
        for stream, number in readings[:acked]:
            stream.acked.append(number)
        self.bursts += acked == len(readings)
        return acked == len(readings)

    def run(self):
        while not self.stopping.wait(0.05):
            try:
                with Publisher(self.port) as publisher:
                    while self._burst(publisher):
                        if self.stopping.wait(self.pause):
                            return
            except OSError:
                pass


def retried(action, what):
    def attempt():
        try:
            return [action()]
        except PyMongoError:
            return None

    return wait_for(attempt, what, 300)[0]


class Harness:
    def __init__(self, cluster, site, seed):
        self.cluster = cluster
        self.site = site
        self.chance = random.Random(seed)
        self.brokers = [site.broker(TYPES, flush_interval="200ms", page_encoding=encoding,
                                    memory_max="64MiB")
                        for encoding in ("rows", "packed")]
        self.loads = [Load(broker.port, source) for source, broker in enumerate(self.brokers)]
        self.injected = collections.Counter()
        self.faults = [
            self.kill_broker, self.freeze_broker, self.kill_mongos, self.freeze_mongos,
            self.kill_primary, self.freeze_primary, self.step_down, self.move_chunk,
            self.lose_connection, self.lose_majority, self.kill_everything,
            self.restart_broker, self.unset_clock, self.mistype_topics, self.copy_journal,
            self.remove_device, self.resize_ring, self.meet_newer_schema, self.flood_one_device,
            self.send_heavy_messages, self.flood_requests, self.lose_disk, self.take_over]
        self.copy_stream = Stream("long", "shared-False-0", len(self.brokers), False)
        self.floods = 0

    def _run_load(self, bursts, loads=None):
        targets = [(load, load.bursts + bursts) for load in loads or self.loads]
        wait_for(lambda: all(load.bursts >= target for load, target in targets), "acks", 300)

    def _bounce(self, server, number, loads=None):
        server.send(number)
        self._run_load(self.chance.choice([3, 10, 40]), loads)
        if number == signal.SIGSTOP:
            server.send(signal.SIGCONT)
        else:
            server.kill()
            server.start()

    def _bounce_broker(self, number):
        index = self.chance.randrange(2)
        self._bounce(self.brokers[index], number, [self.loads[1 - index]])

    def _primary(self):
        return self.chance.choice(self.cluster.shards).primary()

    def kill_broker(self):
        self._bounce_broker(signal.SIGKILL)

    def freeze_broker(self):
        self._bounce_broker(signal.SIGSTOP)

    def kill_mongos(self):
        self._bounce(self.chance.choice(self.cluster.routers), signal.SIGKILL)

    def freeze_mongos(self):
        self._bounce(self.chance.choice(self.cluster.routers), signal.SIGSTOP)

    def kill_primary(self):
        self._bounce(self._primary(), signal.SIGKILL)

    def freeze_primary(self):
        self._bounce(self._primary(), signal.SIGSTOP)

    def step_down(self):
        shard = self.chance.choice(self.cluster.shards)
        retried(lambda: shard.primary().admin("replSetStepDown", 2, force=True,
                                              secondaryCatchUpPeriodSecs=0), "a step-down")

    def move_chunk(self, to=None):
        config = self.site.client.config
        pages = f"{self.site.db.name}.pages"
        uuid = retried(lambda: config.collections.find_one({"_id": pages})["uuid"], "the pages")
        chunk = self.chance.choice(
            retried(lambda: list(config.chunks.find({"uuid": uuid}).sort("min")), "the chunks"))
        to = to or self.chance.choice([s for s in self.cluster.shards if s.name != chunk["shard"]])
        retried(lambda: self.site.client.admin.command(
            "moveChunk", pages, bounds=[chunk["min"], chunk["max"]], to=to.name), "a migration")

    def _fail_writes(self, **how):
        for router in self.cluster.routers:
            router.admin("configureFailPoint", "failCommand", mode={"times": 1}, data={
                "failCommands": ["insert", "update"], "appName": "ringstore", **how})

    def lose_connection(self):
        self._fail_writes(closeConnection=True)

    def lose_majority(self):
        self._fail_writes(writeConcernError={"code": 64, "errmsg": "no majority"})

    def kill_everything(self):
        """The whole database, for longer than any timeout of the driver, and a broker meanwhile."""
        self.cluster.kill()
        for broker in self.brokers:
            broker.wait_for_database("down")
        self.kill_broker()
        self._run_load(110)
        self.cluster.restart()

    def _any_broker(self):
        return self.chance.choice(list(zip(self.brokers, self.loads)))

    def _gather_backlog(self, broker, load):
        broker.restart(mongodb_uri=NOWHERE)
        self._run_load(10, [load])
        broker.options["mongodb_uri"] = self.site.uri

    def _send(self, broker, messages):
        """Returns once ringstore has them, and all that was published before them."""
        with Publisher(broker.port) as publisher:
            assert publisher.publish(messages) == len(messages)
        asker = Asker(broker, "nobody")
        asker.ask("nobody", last=0)
        broker.followers.remove(asker)
        asker.close()

    def restart_broker(self):
        self._any_broker()[0].restart()

    def unset_clock(self):
        """The next run cannot correct this one's arrival times, so they are stored first."""
        broker, load = self._any_broker()
        mishaps = befall(broker)
        mishaps.unset_clock()
        broker.restart().wait_for_counter("stored", 200)
        mishaps.clock_shift_s = 0
        self._run_load(3, [load])
        with load.turn:
            counters, asked = broker.counters, broker.counters["queries"]
            self._send(broker, [])
            wait_for(lambda: counters["queries"] > asked and counters["backlog_bytes"] == 0,
                     counters, 300)
        broker.environment.clear()
        broker.restart()

    def mistype_topics(self):
        """Only for the backlog: what is published on a topic without a type is not ours."""
        broker, load = self._any_broker()
        self._gather_backlog(broker, load)
        with load.turn:
            self._send(broker, [])
            broker.stop()
            broker.write_types([{**type, "topic": "typo/" + type["topic"]} for type in TYPES])
            broker.start().wait_for_counter("stored", 1)
            broker.stop()
            broker.write_types(TYPES)
            subscriptions = broker.log.count("subscribed to long/")
            broker.start()
            wait_for(lambda: self.site.form == "plugin"
                     or broker.log.count("subscribed to long/") > subscriptions, "the topics")

    def copy_journal(self):
        broker, load = self._any_broker()
        self._gather_backlog(broker, load)
        broker.stop()
        twin = self.site.configure(TYPES, memory_max="64MiB")
        shutil.copytree(broker.journal, twin.journal, ignore=shutil.ignore_patterns("session.*"))
        broker.start()
        numbers = self.copy_stream.next_numbers()
        twin.start().publish(map(self.copy_stream.message, numbers))
        self.copy_stream.acked += numbers
        twin.counters.wait_until_stored(twin.received, 300)
        twin.stop()

    def _run_of(self, broker):
        return retried(lambda: self.site.db.journals.find_one(
            {"broker": {"$regex": f"/{broker.name}/"}}, sort=[("seen", -1)]), "its run")

    def lose_disk(self):
        """Another device keeps the broker busy, so that its last points stay in the log alone."""
        broker, load = self._any_broker()
        with load.turn:
            self._send(broker, [])
            safe_from = datetime.datetime.utcnow() + datetime.timedelta(seconds=3.5)

            def is_safe():
                self._send(broker, [("wrapping/busy", 0)] * 7)
                run = self._run_of(broker)
                return run["seen"] > safe_from and "late" not in run

            wait_for(is_safe, "the broker to say that MongoDB has all", 300)
            broker.kill()
            for path in [broker.journal / "checkpoint", *broker.journal.glob("*.journal")]:
                path.unlink()
            broker.start()

    def take_over(self):
        """The broker then returns with its journal."""
        broker, _ = self._any_broker()
        broker.kill()
        run = self._run_of(broker)["_id"]
        retried(lambda: self.site.db.journals.update_one(
            {"_id": run}, {"$set": {"alive": EPOCH}}), "its lease to lapse")
        wait_for(lambda: "open" not in self._run_of(broker), "the takeover", 300)
        broker.start()

    def remove_device(self):
        """An unfinished file holds the journal, so the device's points are read again."""
        broker, _ = self._any_broker()
        device = f"removed-{sum(self.injected.values())}"
        parts = in_parts("clips/shared", video(0, 1100000), 600000, device)
        self._send(broker, [parts[0], *((f"long/{device}", v) for v in range(5))])
        wait_for(lambda: len(retried(lambda: self.site.rows(device), "rows")) == 5, "its points")
        self.site.run("device", "remove", device, "--yes")
        self.chance.choice([broker.stop, broker.kill])()
        self._send(broker.start(), parts[1:])

    def resize_ring(self):
        self.site.run("device", "resize", "shared-True-1", "--m", self.chance.choice([20, 33, 200]))
        self.site.run("device", "resize", "rolled-True-1", "--page-encoding",
                      self.chance.choice(["rows", "packed"]))

    def meet_newer_schema(self):
        def set_schema(version):
            return retried(lambda: self.site.db.state.find_one_and_update(
                {"_id": "schema"}, {"$set": {"version": version}}), "the schema")["version"]

        ours = set_schema(99)
        for broker in self.brokers:
            broker.wait_for_database("down")
        self._run_load(10)
        set_schema(ours)

    def flood_one_device(self):
        """More than a block's share of memory, through a page that is written in slices."""
        first = 250000 * self.floods
        self.floods += 1
        self._send(self.brokers[0], [("huge/hog", odd.compact(list(range(at, at + 50000))))
                                     for at in range(first, first + 250000, 50000)])

    def send_heavy_messages(self):
        self._send(self._any_broker()[0], [("enveloped/odd", odd.long_envelope()),
                                           *self.chance.sample(odd.heavy_trees("odd"), 2)])

    def flood_requests(self):
        with Publisher(self._any_broker()[0].port) as flooder:
            flooder.publish([("ringstore/v1/get/wrapping-True-0-0", {"every": "1s"})] * 400)

    def add_shard(self):
        self.move_chunk(self.cluster.add_shard())

    def _pace(self, pause):
        for load in self.loads:
            load.pause = pause

    def _recover(self):
        # On a slow machine, the full load leaves the cluster nothing for the backlog.
        self._pace(10 * PAUSE)
        for broker in self.brokers:
            broker.wait_for_counter("stored", broker.counters["stored"] + 1)
            wait_for(lambda: broker.counters["oldest_unflushed_ms"] < 9000, broker.counters, 300)
        self._pace(PAUSE)

    def run(self, count):
        """Each kind of fault once, and then random ones up to `count`."""
        plan = [*self.faults, self.add_shard]
        self.chance.shuffle(plan)
        slow = (self.kill_everything, self.mistype_topics, self.copy_journal, self.remove_device,
                self.resize_ring, self.meet_newer_schema, self.unset_clock)
        weights = [1 if fault in slow else 8 for fault in self.faults]
        plan += self.chance.choices(self.faults, weights, k=max(0, count - len(plan)))
        start = time.monotonic()
        for load in self.loads:
            load.start()
        try:
            self._recover()
            for fault in plan:
                print(f"{time.monotonic() - start:.0f} s: {fault.__name__}", flush=True)
                fault()
                self.injected[fault.__name__] += 1
                self._run_load(3)
                self._recover()
        finally:
            for load in self.loads:
                load.stopping.set()
        for load, broker in zip(self.loads, self.brokers):
            load.join()
            broker.publish([(f"long/last-{broker.name}", 0)])
            wait_for(lambda: self.site.pages(f"last-{broker.name}"), "the last point", 300)
            broker.counters.wait_until_stored(0, 300)

    def _audit_files(self):
        cameras = [stream.device for load in self.loads for stream in load.streams
                   if stream.type == "camera"]
        for device in cameras:
            assert stored_files(self.site, device) == list(map(jpeg, self.site.values(device)))
        referred = sum(len(stored_files(self.site, device)) for device in [*cameras, "shared"])

        def swept():
            self.site.run("media", "sweep")
            return count_files(self.site) == referred

        wait_for(swept, "the orphans to go")
        assert len(self.site.db["media.chunks"].distinct("files_id")) == 2

    def _audit_the_rest(self):
        assert self.site.values("hog") == list(range(250000 * self.floods))[-200000:]
        assert self.site.db.devices.count_documents({"_id": {"$regex": "^removed-"}}) == 0
        assert set(self.site.db.rejects.distinct("device")) == {"odd"}

    def _count_ever_stored(self, stream):
        end = max(page["end"] for page in self.site.pages(stream.device))
        if stream.type != "rolled":
            return end
        found = json.loads(self.site.run("query", stream.device, "--every", "all").stdout)
        numbers = found["buckets"][0]["fields"]["v"]
        if "resized" not in self.site.db.devices.find_one({"_id": stream.device}):
            assert numbers["count"] == end
        if stream.timed:
            assert numbers["sum"] == sum(range(numbers["count"]))
        return numbers["count"]

    def audit(self):
        """A bridge cannot tell a reading without a time from its broker's second try."""
        self._audit_files()
        self._audit_the_rest()
        result = collections.Counter(acked=0, lost=0, doubled=0, disordered=0, mistimed=0,
                                     undated=0)
        for stream in (self.copy_stream, *(each for load in self.loads for each in load.streams)):
            rows = [row for row in self.site.rows(stream.device) if row["source"] == stream.source]
            values = [row["v"] for row in rows]
            result["mistimed" if stream.timed else "undated"] += sum(
                row["time"] != EPOCH + datetime.timedelta(seconds=1700000000 + row["v"])
                if stream.timed else row["time"].year < 2020 for row in rows)
            doubled = "doubled" if stream.timed or self.site.form == "plugin" else "redelivered"
            held = set(values)
            oldest = 0
            if stream.type != "long":
                # What was overwritten can only be counted.
                oldest = values[0]
                overwritten = self._count_ever_stored(stream) - len(values)
                assert overwritten > 0
                result["lost"] += max(0, sum(v < oldest for v in stream.acked) - overwritten)
                result[doubled] += max(0, overwritten - oldest)
            result["acked"] += len(stream.acked)
            result["lost"] += sum(v >= oldest and v not in held for v in stream.acked)
            result[doubled] += len(values) - len(held)
            result["disordered"] += list(dict.fromkeys(values)) != sorted(held)
        return result
