"""Random joins of a fact to dimensions, which every shard can aggregate below.

Dimensions draw from the fact's values, so either side has NULL, repeated and missing keys.
"""
from .columns import COLUMNS, NEVER_NULL, create_sample
from .expressions import Expressions
from .layouts import LAYOUTS
from .queries import SHAPES, Queries, select
from .rounding import tolerances
from .running import Query

GROUP_FIRST = {"partials.max_mirror_size": 0}
#: Mirrors that cost nothing are used wherever they can be.
MIRRORED = {"cpu_operator_cost": 0}

# `@` is the fact, or an earlier dimension, and `#` the dimension. A shard can look up the first.
_SEARCHABLE = [
    "@.small = #.id", "@.id % 30 = #.id", "@.whole = #.id", "@.zone = #.id", "@.zone = #.zone",
    "@.whole = #.whole", "@.small = #.huge", "@.amount = #.small", "@.word = #.word",
    "#.word = @.code", "@.bytewise = #.bytewise", "@.padded = #.padded", "@.token = #.token",
    "@.day = #.day", "@.at::date = #.day", "date_trunc('day', @.wall) = #.day", "@.at = #.at",
    "COALESCE(@.small, 0) = #.id", "@.small = COALESCE(#.small, 1)", "@.whole % 7 = #.id",
    "@.id / 9 = #.zone", "@.wall::date = #.day"]
_EQUALITIES = _SEARCHABLE + [
    "@.price = #.whole", "@.loose = #.loose", "@.odd = #.odd", "@.ratio = #.single",
    "@.feeling = #.feeling", "@.span = #.span", "@.flag = #.flag", "@.numbers = #.numbers"]
_OTHER_TESTS = ["@.whole < #.small", "@.small IS NOT DISTINCT FROM #.small", "@.cash = #.cash",
                "@.small = ANY (#.numbers)", "(@.small = #.id OR @.word = #.word)",
                "@.day BETWEEN #.day AND #.day + 1"]
_NAMES = ", ".join(column.name for column in NEVER_NULL + COLUMNS if column.name != "small")
_DIMENSIONS = [
    "keyed", "keyed", "keyed", "unkeyed", "unkeyed", "far",
    "(SELECT * FROM keyed WHERE flag)", "(SELECT * FROM unkeyed WHERE id % 3 > 0 OFFSET 0)",
    "(SELECT * FROM keyed WHERE id % 50 = 49)", "(TABLE keyed UNION ALL TABLE unkeyed)",
    "(WITH kept AS MATERIALIZED (TABLE unkeyed) TABLE kept)",
    "(SELECT DISTINCT ON (small) * FROM keyed ORDER BY small, id)",
    f"(SELECT id, zone, COALESCE(small, 1::smallint) AS small, {_NAMES} FROM keyed)",
    """(SELECT * FROM keyed WHERE whole IN
        (SELECT whole FROM {fact} GROUP BY 1 ORDER BY count(COALESCE(zone, 0)), 1 LIMIT 9))"""]
# Each has the column e.n.
_LISTS = ["JOIN (VALUES (1), (2), (2), (NULL), (99)) e (n) ON e.n = a.small",
          "LEFT JOIN generate_series(0, 9, 2) e (n) ON e.n = a.small",
          "RIGHT JOIN generate_series(0, 9) e (n) ON e.n = a.zone",
          "CROSS JOIN (VALUES (1), (NULL)) e (n)",
          "CROSS JOIN unnest(a.numbers) e (n)",
          "LEFT JOIN unnest(a.numbers) WITH ORDINALITY e (n, place) ON e.place > 1",
          "CROSS JOIN jsonb_each_text(a.document) e (n, value)",
          "LEFT JOIN LATERAL (SELECT max(id) FROM keyed WHERE whole < a.small) e (n) ON true"]
_SUBQUERIES = ["EXISTS (SELECT FROM {} WHERE {})", "NOT EXISTS (SELECT FROM {} WHERE {})"]


def create_dimensions(cluster, db, random):
    """Without a cluster, `far` is not foreign."""
    create_sample(db, random, "keyed", rows=24)
    create_sample(db, random, "unkeyed", rows=14)
    db.execute("ALTER TABLE keyed ADD PRIMARY KEY (id); UPDATE unkeyed SET id = id % 9")
    if cluster:
        LAYOUTS["lone"](cluster, random, "far", "unkeyed")
    else:
        db.execute("CREATE VIEW far AS TABLE unkeyed")
    db.execute("ANALYZE keyed, far" if cluster else "ANALYZE keyed")


class Joins(Queries):
    """With `partner`, some facts are its join to `table`. Others are as for `Queries`."""

    def __init__(self, random, table, **options):
        super().__init__(random, table, depth=1, shapes=[
            shape for shape in SHAPES if shape not in ("distinct", "page")], **options)
        self.tests = []  # for the current query's WHERE
        self.has_list = False

    def simple(self):
        """A join to the one dimension `c`, which can take either route."""
        random = self.random
        fact, dimension = (Expressions(random, [alias], self.columns, False, self.unlike_collations)
                           for alias in "ac")
        self.has_list = False
        on = random.choice(_SEARCHABLE).replace("@", "a").replace("#", "c")
        kind = random.choice(["INNER", "LEFT", "RIGHT"])
        source = f"{self.table} a {kind} JOIN {random.choice(['keyed', 'unkeyed'])} c ON {on}"
        keys = self._keys(fact, random.randint(0, 1)) + self._keys(dimension, random.randint(0, 1))
        keys = list(dict.fromkeys(keys))
        outputs = [*keys, *self._values(fact), "count(c.flag)"]
        return Query(select(outputs, source, [], ", ".join(keys)),
                     super()._settings() | {"enable_mergejoin": "off"},
                     tolerances=tolerances(outputs))

    def _start(self, prepared=False):
        random = self.random
        write = Expressions(random, ["a"], self.columns, prepared, self.unlike_collations)
        self.tests, self.has_list = [], False
        if random.random() < 0.1:  # the fact is only looked for
            self.tests = [self._exists(write, self.table, swapped=True)]
            return f"{self._dimension()} a", write
        source = f"{self.table} a"
        form = random.random()
        # NOT IN is not pushed past a join of local partitions.
        if self.partner and not 0.3 <= form < 0.4 and random.random() < 0.2:
            source += f" JOIN {self.partner} b ON (a.zone, a.id) = (b.zone, b.id)"
            write.aliases.append("b")
        if form < 0.15:
            source += f" {random.choice(_LISTS)}"
            self.has_list = True
        elif form < 0.3:
            self.tests = [self._exists(write, self._dimension())]
        elif form < 0.4:
            self.tests = [self._listed()]
        for alias in "cd"[:random.choice([0, 0, 1] if form < 0.4 else [1, 1, 2])]:
            source += self._join(write, alias)
        return source, write

    def _dimension(self):
        return self.random.choice(_DIMENSIONS).format(fact=self.table)

    def _join(self, write, alias):
        random = self.random
        kind = random.choice(["INNER"] * 4 + ["LEFT"] * 3 + ["RIGHT", "RIGHT", "FULL"])
        earlier = random.choice(["a", "a", *write.aliases])
        write.aliases.append(alias)
        on = self._on(write, earlier, alias, needs_equality=kind == "FULL")
        if kind == "FULL":  # which needs a hash, and a timestamp's is not a date's
            on = on.replace(f".wall) = {alias}.day", f".wall)::date = {alias}.day")
        return f" {kind} JOIN {self._dimension()} {alias} ON {on}"

    def _on(self, write, fact, dimension, needs_equality=False):
        random = self.random
        tests = random.sample(_EQUALITIES, random.choice([1, 1, 1, 1, 2]))
        if random.random() < 0.15:
            tests[0 if not needs_equality and random.random() < 0.5 else len(tests):] = [
                random.choice(_OTHER_TESTS)]
        tests = [test.replace("@", fact).replace("#", dimension) for test in tests]
        if random.random() < 0.3:
            aliases = write.aliases
            write.aliases = random.choice([[fact], [dimension], [dimension], [fact, dimension]])
            tests.append(write.of("boolean", 1))
            write.aliases = aliases
        return " AND ".join(tests)

    def _exists(self, write, table, swapped=False):
        on = self._on(write, *(("s", "a") if swapped else ("a", "s")), needs_equality=True)
        return self.random.choice(_SUBQUERIES).format(f"{table} s", on)

    def _listed(self):
        random = self.random
        column = random.choice(["small", "whole", "word", "day", "token", "zone"])
        condition = random.choice(["true", f"{column} IS NOT NULL", "id < 4", "id < 0"])
        return (f"a.{column} {random.choice(['IN', 'NOT IN', 'NOT IN'])} "
                f"(SELECT {column} FROM {random.choice(['keyed', 'unkeyed'])} WHERE {condition})")

    def _keys(self, write, count):
        keys = super()._keys(write, count)
        return keys + ["e.n"] * (bool(keys) and self.has_list)

    def _conditions(self, write, source):
        has_others = self.random.random() < 0.6
        return self.tests + (super()._conditions(write, source) if has_others else [])

    def _settings(self):
        choice = self.random.choice
        # Stock would merge keys that a shard has sorted its own way.
        return super()._settings() | choice([GROUP_FIRST, MIRRORED, MIRRORED, {}]) | {
            "cpu_tuple_cost": 1, "jit": "off",
            "enable_mergejoin": "off" if self.unlike_collations else "on",
            "enable_hashjoin": "on" if self.unlike_collations else choice(["on"] * 4 + ["off"])}
