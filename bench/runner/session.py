"""One topic's servers and measurements."""
import contextlib
import itertools
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness import Cluster, Database, Server
from harness.commands import CommandFailed

from .answers import difference
from .contenders import Contender, Query
from .noise import against_itself
from .results import Comparison, Figure

#: Large enough to keep every topic's tables cached. A topic asks for workers where it wants them.
SETTINGS = {"shared_buffers": "2GB", "work_mem": "64MB", "maintenance_work_mem": "256MB",
            "max_wal_size": "8GB", "checkpoint_timeout": "1d", "max_parallel_workers_per_gather": 0}


@dataclass
class Options:
    scale: float
    runs: int
    only: str
    citus: str | None
    timing_lock: str | None
    seconds: float = 0


class Bench(contextlib.ExitStack):
    """Servers made through it are removed when the topic ends."""

    def __init__(self, topic: str, options: Options) -> None:
        super().__init__()
        self.topic = topic
        self.options = options
        self.results: list[Comparison | Figure] = []
        self.citus = self._connect_to_citus(options.citus) if options.citus else None

    def rows(self, full_size: int) -> int:
        return max(1, round(full_size * self.options.scale))

    def server(self, extension: bool = True, settings: Mapping[str, object] = {},
               preload: bool = True) -> Server:
        return self.enter_context(
            Server(extension=extension, preload=preload, settings={**SETTINGS, **settings}))

    def database(self, extension: bool = True, settings: Mapping[str, object] = {}) -> Database:
        return self.server(extension, settings).create_database()

    def cluster(self, shards: int = 4, extension: bool = False,
                options: Mapping[str, object] = {}) -> Cluster:
        return Cluster(self.database(), [self.database(extension) for _ in range(shards)],
                       {"extensions": "partials", **options} if extension else options)

    def _connect_to_citus(self, address: str) -> Database:
        """Works in a new schema, so that the cluster's own tables are safe."""
        citus = self.enter_context(Database(address))
        if not citus.rows("SELECT FROM pg_extension WHERE extname = 'citus'"):
            raise CommandFailed(f"database {citus.name} does not have the citus extension")
        schema = f"partials_bench_{os.getpid()}"
        citus.execute(f"CREATE SCHEMA {schema}; SET search_path = {schema}; SET jit = off")
        self.callback(citus.execute, f"DROP SCHEMA {schema} CASCADE")
        return citus

    def citus_table(self, name: str, columns: str, key: str | None,
                    select_sql: str) -> Database | None:
        """Loads a table into the Citus peer, if there is one: by `key`, or else on every node."""
        if self.citus:
            with self.step(f"loading {name} into Citus"):
                self.citus.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
                if key:
                    self.citus.execute("SELECT pg_catalog.create_distributed_table(%s, %s)",
                                       [name, key])
                else:
                    self.citus.execute("SELECT pg_catalog.create_reference_table(%s)", [name])
                self.citus.execute(f"INSERT INTO {name} {select_sql}")
                self.citus.execute(f"VACUUM ANALYZE {name}")
        return self.citus

    @contextlib.contextmanager
    def step(self, doing: str) -> Iterator[None]:
        print(f"[{doing}", end="", file=sys.stderr, flush=True)
        start = time.monotonic()
        yield
        print(f": {time.monotonic() - start:.1f} s]", file=sys.stderr)

    def figure(self, name: str, value: float, unit: str, *, at_least: float | None = None,
               at_most: float | None = None, noise: float | None = None) -> None:
        """One that is made of timings and has a target needs their `noise`."""
        if not math.isnan(value):
            self._report(Figure(topic=self.topic, name=name, value=value, unit=unit,
                                at_least=at_least, at_most=at_most, noise=noise))

    def compare(self, name: str, *, ours: Contender, baseline: Contender,
                peers: Sequence[Contender] = (), at_least: float | None = None,
                at_most: float | None = None, or_seconds_more: float = 0, headline: bool = False,
                notes: Mapping[str, object] = {}, runs: int | None = None,
                seconds: float | None = None, oracle: Query | None = None) -> Comparison:
        """Checks the contenders' answers, then times them in turn, so that drift hits them alike.

        A comparison that --only leaves out takes NaN seconds, and figures made from it are dropped.
        An `oracle` has the right answer sooner than the baseline, which then runs only to be timed.
        """
        contenders = [ours, baseline, *peers]
        result = Comparison(topic=self.topic, name=name, ours=ours.label, baseline=baseline.label,
                            samples={each.label: [math.nan] for each in contenders},
                            at_least=at_least, at_most=at_most, or_seconds_more=or_seconds_more,
                            headline=headline, notes=dict(notes))
        assert len(result.samples) == len(contenders), f"{name}: labels must differ"
        if self.options.only.lower() not in name.lower():
            return result
        _warm_up_and_check(name, [ours, *peers] if oracle else contenders, oracle or baseline)
        result.samples = self._alternate(name, contenders, runs or self.options.runs,
                                         seconds or self.options.seconds)
        result.noise = max(against_itself(result.samples[each.label]) for each in (ours, baseline))
        self._report(result)
        return result

    def _alternate(self, name: str, contenders: list[Contender], runs: int,
                   seconds: float) -> dict[str, list[float]]:
        samples: dict[str, list[float]] = {each.label: [] for each in contenders}
        with self._timing_lock():
            # A few runs of a quick query would show the machine's noise.
            deadline = time.monotonic() + seconds
            for run in itertools.count():
                if run >= runs and time.monotonic() >= deadline:
                    break
                _status(f"{name}: run {run + 1}")
                for each in contenders[::-1 if run % 2 else 1]:
                    samples[each.label].append(each.measure())
        _status("")
        return samples

    @contextlib.contextmanager
    def _timing_lock(self) -> Iterator[None]:
        if not self.options.timing_lock:
            yield
            return
        command = [*shlex.split(self.options.timing_lock), "sh", "-c", "echo held; cat"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout
            holder.stdout.readline()
            yield

    def _report(self, result: Comparison | Figure) -> None:
        self.results.append(result)
        print(result, flush=True)


def _warm_up_and_check(name: str, contenders: list[Contender], baseline: Contender) -> None:
    stock = baseline.in_stock() if isinstance(baseline, Query) else None
    right = stock.answer() if stock else []
    for each in contenders:
        if each.answer is None:
            each.measure()
        elif each != stock:
            expected = (each.in_stock().answer() if isinstance(each, Query) and each.expected
                        else right)
            if fault := difference(each.answer(), expected, each.tolerance):
                raise CommandFailed(f"{name}: {each.label} disagrees with stock: {fault}")


def _status(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
