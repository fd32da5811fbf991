"""Summary indexes on a sample table, and queries that keep to their columns."""
from .aggregates import aggregate
from .columns import COLUMNS
from .expressions import Expressions
from .queries import Queries

_FEW_VALUES = [column.name for column in COLUMNS if len(set(map(str, column.values))) <= 7]
_SPREAD = ["at", "at", "wall", "day", "whole", "price", "ratio", "loose", "span", "clock", "at"]
_MEASURES = [*_SPREAD, "small", "amount", "huge", "edge", "odd", "single", "wild"]
_KEY_EXPRESSIONS = ["(at AT TIME ZONE 'America/New_York')::date", "whole % 4", "lower(bytewise)",
                    "date_trunc('month', wall)", "price > 0"]
_MEASURE_EXPRESSIONS = ["price * small", "whole + small", "ratio * 0.5::float8", "length(word)"]
_STATISTICS = ["count", "sum", "avg", "extreme", "spread"]


class _OverCells(Queries):
    """Groups and filters by `columns`. Most of its aggregates are statistics of bare `measures`."""

    def __init__(self, random, table, columns, measures):
        super().__init__(random, table, columns=columns, depth=random.randint(0, 2))
        self.measures = [column for column in COLUMNS if column.name in measures]

    def _values(self, write):
        if self.random.random() < 0.25:
            return super()._values(write)
        bare = Expressions(self.random, ["a"], self.measures, False, False)
        values = [aggregate(bare, _STATISTICS, 0, False) for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.2:
            values.append(f"sum({bare.of('numeric', 0)} * {write.of('numeric', 1)})")
        return [value.partition(" FILTER")[0] + f" FILTER (WHERE {write.of('boolean', 2)})"
                if " FILTER" in value else value for value in values]


class Summarized:
    """Gives `table` two indexes. It lies in the order of a measure, so that cells are narrow."""

    def __init__(self, db, random, table):
        self.random = random
        self.table = table
        self.order = random.choice(_SPREAD)
        db.execute(f"CREATE INDEX in_order ON {table} ({self.order})")
        db.execute(f"CLUSTER {table} USING in_order")
        db.execute("DROP INDEX in_order")
        self.indexes = [self._create(db, pages) for pages in (1, random.choice([3, 8, 64]))]
        db.execute(f"VACUUM ANALYZE {table}")
        db.execute(f"UPDATE {table} SET zone = zone WHERE id % 400 = {random.randrange(400)}")
        db.execute(f"DELETE FROM {table} WHERE id % 500 = {random.randrange(500)}")

    def _create(self, db, pages):
        """Returns the names of its keys and of its measures."""
        random = self.random
        keys = random.sample(_FEW_VALUES, 1 if pages < 64 else 2)
        measures = list(dict.fromkeys([self.order, *random.sample(_MEASURES, 3)]))
        listed = [*keys, *["zone"] * (pages == 64 and random.random() < 0.3)]
        if pages > 1 and random.random() < 0.4:
            listed.append(f"({random.choice(_KEY_EXPRESSIONS)})")
        if random.random() < 0.3:
            listed.append(f"({random.choice(_MEASURE_EXPRESSIONS)}) partials_measure_ops")
        db.execute(f"""CREATE INDEX ON {self.table} USING partials ({", ".join(listed)})
                       INCLUDE ({", ".join(measures)}) WITH (pages_per_range = {pages})""")
        return keys, measures

    def next(self):
        random = self.random
        keys, measures = random.choice(self.indexes)
        columns = [*keys, self.order, *random.sample(measures, random.choice([0, 0, 1]))]
        query = _OverCells(random, self.table, columns, measures).next()
        # Without sequential scans, an index is used wherever it may spare any work.
        query.settings |= {"cpu_tuple_cost": 1, "work_mem": random.choice(["64kB", "4MB"]),
                           "enable_seqscan": random.choice(["on", "off", "off"])}
        return query
