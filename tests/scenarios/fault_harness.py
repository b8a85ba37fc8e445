"""Publishes numbered readings through two brokers, records each ack, injects faults, and audits.

Which faults come, and in which order, follows from the seed.
"""
import collections
import random
import signal
import threading
from dataclasses import dataclass, field

from pymongo.errors import PyMongoError

from pictures import count_files, jpeg, stored_files, text_of, video
from stack.process import wait_for
from wire import Publisher

TYPES = [{"name": "long", "topic": "long/{device}", "datafifo": {"m": 20, "n": 0}},
         {"name": "wrapping", "topic": "wrapping/{device}", "datafifo": {"m": 7, "n": 5}},
         {"name": "camera", "topic": "camera/{device}", "datafifo": {"m": 7, "n": 5},
          "datatype": {"image": "media"}},
         {"name": "clips", "topic": "clips/{device}", "kind": "media",
          "datafifo": {"m": 1, "n": 2}}]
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
        time = {"ts": 1700000000 + number} if self.timed else {}
        image = {"image": text_of(jpeg(number))} if self.type == "camera" else {}
        return f"{self.type}/{self.device}", {**time, **image, "v": number, "source": self.source}


def streams_for(source):
    own = [Stream(kind, f"{kind}-{timed}-{source}-{i}", source, timed)
           for kind in ("long", "wrapping") for timed in (False, True) for i in range(4)]
    own += [Stream("camera", f"camera-{timed}-{source}", source, timed) for timed in (False, True)]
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

    def _burst(self, publisher):
        readings = [(stream, number) for stream in self.streams for number in stream.next_numbers()]
        acked = publisher.publish(stream.message(number) for stream, number in readings)
        for stream, number in readings[:acked]:
            stream.acked.append(number)
        self.bursts += acked == len(readings)
        if self.bursts % CLIP_EVERY == 1:
            publisher.publish([("clips/shared", video(self.bursts, 1100000))])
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
        self.brokers = [site.broker(TYPES, flush_interval="200ms", page_encoding=encoding)
                        for encoding in ("rows", "packed")]
        self.loads = [Load(broker.port, source) for source, broker in enumerate(self.brokers)]
        self.injected = collections.Counter()
        self.faults = [
            self.kill_broker, self.freeze_broker, self.kill_mongos, self.freeze_mongos,
            self.kill_primary, self.freeze_primary, self.step_down, self.move_chunk,
            self.lose_connection, self.lose_majority, self.kill_everything]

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
            wait_for(lambda: broker.counters["oldest_unflushed_ms"] < 5000, broker.counters, 300)
        self._pace(PAUSE)

    def run(self, count):
        """Each kind of fault once, and then random ones up to `count`."""
        plan = [*self.faults, self.add_shard]
        self.chance.shuffle(plan)
        weights = [1 if fault == self.kill_everything else 8 for fault in self.faults]
        plan += self.chance.choices(self.faults, weights, k=max(0, count - len(plan)))
        for load in self.loads:
            load.start()
        try:
            self._recover()
            for fault in plan:
                print(fault.__name__, flush=True)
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

    def audit(self):
        self._audit_files()
        result = collections.Counter(acked=0, lost=0, doubled=0, disordered=0)
        for stream in (stream for load in self.loads for stream in load.streams):
            values = [row["v"] for row in self.site.rows(stream.device)
                      if row["source"] == stream.source]
            held = set(values)
            oldest = 0
            if stream.type != "long":
                # What was overwritten can only be counted.
                oldest = values[0]
                overwritten = max(p["end"] for p in self.site.pages(stream.device)) - len(values)
                assert overwritten > 0
                result["lost"] += max(0, sum(v < oldest for v in stream.acked) - overwritten)
                result["doubled"] += max(0, overwritten - oldest)
            result["acked"] += len(stream.acked)
            result["lost"] += sum(v >= oldest and v not in held for v in stream.acked)
            result["doubled"] += len(values) - len(held)
            result["disordered"] += values != sorted(values)
        return result
