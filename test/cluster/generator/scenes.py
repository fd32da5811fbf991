"""What a seed stands for: a cluster, the tables in it, and the queries to ask of them."""
import contextlib
import functools
from random import Random

from harness import Cluster, Server
from harness.fixtures import fresh_database

from .columns import SOUND, create_sample, create_types
from .hazards import COUNTER, Hazards
from .indexes import Summarized
from .joins import Joins, create_dimensions
from .layouts import JOINABLE, LAYOUTS, local_partitions
from .queries import Queries
from .storage import weather

FIRST_RELEASE = "0.1.0"
_FUSABLE = ["count", "sum", "avg", "extreme", "spread"] * 3 + [
    "continuous", "discrete", "pair", "logic", "bits"]
_NUMBERS_AND_KEYS = ["small", "whole", "amount", "huge", "edge", "price", "loose", "odd", "single",
                     "ratio", "wild", "flag", "word", "padded", "day", "wall", "at", "token"]
_SHARED_MERGES = {"cpu_operator_cost": 1, "parallel_setup_cost": 0, "parallel_tuple_cost": 0,
                  "min_parallel_table_scan_size": 0, "max_parallel_workers_per_gather": 2,
                  "jit": "off"}


def local_query(random, table):
    """A query that suits the fused scan, on a table that would be too small for it."""
    queries = Queries(random, table, aggregates=_FUSABLE, depth=random.randint(0, 2),
                      columns=random.choice([_NUMBERS_AND_KEYS] * 3 + [None]))
    if random.random() < 0.25:
        query = queries.crowd()
        query.settings |= random.choice([{}, _SHARED_MERGES]) | {"enable_hashagg": "on"}
    else:
        query = queries.next()
    query.settings |= {"cpu_tuple_cost": 1, "work_mem": random.choice(["64kB", "4MB"])}
    return query


def local_join(random, table):
    """As `local_query`, once `create_dimensions` has run."""
    query = Joins(random, table, aggregates=_FUSABLE, columns=_NUMBERS_AND_KEYS).next()
    query.settings |= random.choice([{}, _SHARED_MERGES | {"cpu_operator_cost": 0.0025}])
    return query


@functools.cache
def _server(major, extension):
    return Server(major=major, extension=extension)


@functools.cache
def _other_locale(server):
    """Without ICU, C differs from C.UTF-8 in case and in character classes, though not in order."""
    with server.connect() as db:
        if db.major >= 15 and db.rows("SELECT FROM pg_collation WHERE collname = 'en-x-icu'"):
            return "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"
    return "TEMPLATE template0 LOCALE 'C'"


class Scene(contextlib.ExitStack):
    """Takes the major versions to choose from. The first few seeds cover every variation."""

    def __init__(self, seed, coordinators, shards=None):
        super().__init__()
        self.random = random = Random(seed)
        self.layout = list(LAYOUTS)[seed % len(LAYOUTS)]
        self.extension = seed % 3 == 2
        self.version = FIRST_RELEASE if seed % 5 == 1 else None
        self.unlike_collations = seed % 7 in (0, 2, 3, 6)
        self.direct = seed % 11 in (3, 4, 9)
        self.options = random.choice([{}, {"fetch_size": 5}, {"async_capable": "true"}])
        # Apart, so that a seed has the same tables and queries on any versions.
        versions = Random(f"versions {seed}")
        shards = versions.sample(shards or coordinators, len(shards or coordinators))
        self.majors = [versions.choice(coordinators), *(shards * 3)[:3]]

    def __str__(self):
        return ", ".join(filter(None, [
            f"coordinator {self.majors[0]}", f"shards {self.majors[1:]}", f"{self.layout} layout",
            self.extension and "shards with partials", self.version, self.options and
            str(self.options), self.unlike_collations and "unlike collations",
            self.direct and "direct reads"]))

    def __enter__(self):
        self.servers = [_server(major, number == 0 or self.extension)
                        for number, major in enumerate(self.majors)]
        # The databases with another locale: every shard, one shard, or the coordinator.
        other = self.random.choice([[1, 2, 3], [1, 2, 3], [1], [0]]) * self.unlike_collations
        self.db, *shards = [
            self.enter_context(fresh_database(server, version=self.version,
                                              options=_other_locale(server) * (number in other)))
            for number, server in enumerate(self.servers)]
        listed = {"extensions": "partials"} if self.extension else {}
        self.cluster = Cluster(self.db, shards, self.options | listed)
        self._create_sharded_tables()
        self.db.set({"partials.direct_reads": "on" if self.direct else "off",
                     "statement_timeout": "1min"})
        self.pushable = Queries(self.random, "facts", unlike_collations=self.unlike_collations,
                                partner="partner" if self.layout in JOINABLE else None)
        return self

    def _create_sharded_tables(self):
        db, random = self.db, self.random
        for shard in self.cluster.shards:
            create_types(shard)
        create_sample(db, random, "facts_here", rows=150)
        create_sample(db, random, "partner_here", rows=190)
        db.execute(f"DELETE FROM partner_here p WHERE NOT {SOUND.format('p')}")
        for name in "facts", "partner":
            LAYOUTS[self.layout](self.cluster, random, name, f"{name}_here")
        if random.random() < 0.5:
            db.execute("ANALYZE facts, partner, partner_here")

    def add_hazards(self):
        """Makes tables of other kinds, the local `here` among them, and returns their queries."""
        db, random = self.db, self.random
        create_sample(db, random, "here", rows=1000)  # enough to be fused
        local_partitions(self.cluster, random, "split", "here")
        LAYOUTS["lone"](self.cluster, random, "lone", "facts_here")
        weather(db, random, "here")
        db.execute(f"{COUNTER}; ANALYZE split")
        return Hazards(random, ["facts"] * 4 + ["here", "split", "lone"],
                       ["partner"] * 3 + ["partner_here"], self.unlike_collations,
                       is_updated=self.version is None)

    def add_indexes(self):
        """Puts summary indexes on `here`, and returns their queries; at 0.1.0, None."""
        return None if self.version else Summarized(self.db, self.random, "here")

    def add_dimensions(self):
        """Makes tables to join `facts` to, and returns such joins."""
        create_dimensions(self.cluster, self.db, self.random)
        return Joins(self.random, "facts", unlike_collations=self.unlike_collations,
                     partner="partner" if self.layout in JOINABLE else None)

    def recover(self):
        """After a crash, so that the databases can be dropped and the servers used again."""
        for server in set(self.servers):
            server.restart()
