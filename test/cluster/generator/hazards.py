"""Queries that vary what surrounds the aggregate. We may decline them, but not change them."""
from dataclasses import replace

from .aggregates import aggregate, unsplit_aggregate
from .columns import COLUMNS, NEVER_NULL, SOUND
from .expressions import Expressions
from .queries import Queries, positions, select
from .rounding import tolerances
from .running import Query
from .unions import UNION_COLUMNS, union

# Each means something else under another collation.
_COLLATED = ["(<text> < 'a')", "(<text> >= <=text>)", "(<text> < <text>)",
             "(<text> BETWEEN 'P' AND 'q')", "(upper(<text>) <> 'É')", "(<text> ILIKE 'É')",
             "(<text> ~ '^[[:alpha:]]*$')", "(COALESCE(<text>, '') < 'a')"]
_COLLATED_PAIRS = ["a.word < b.word", "a.title >= b.code", "upper(a.word) > upper(b.title)"]
_COLLATED_KEYS = ["upper(<text>)", "GREATEST(<text>, 'a')"]
# Each fails on a row of `a` that is not sound.
_FAILING = ["a.digits::integer", "(100 / (a.id % 5))", "COALESCE(a.digits, '0')::numeric"]
# Squares that `numeric` cannot hold, a result just below a tie, and dates that no timestamp can.
_EXTREMES = ["variance(<integer> + 9e66000) FILTER (WHERE a.id < 9)",
             "variance(a.id % 2 * (1e-500 - 1e-16383)) FILTER (WHERE a.id IN (1, 2))",
             "variance(<integer> * 1e-9000)",
             "count(*) FILTER (WHERE <timestamptz> < date '5874897-01-01')",
             "count(*) FILTER (WHERE <timestamptz> < <date> + 2000000000)",
             "count(*) FILTER (WHERE <timestamp> >= <date> + 2000000000)"]
_MOVES = ["FETCH 3", "FETCH BACKWARD 2", "FETCH LAST", "FETCH ABSOLUTE 2", "MOVE ABSOLUTE 0",
          "FETCH RELATIVE 11", "FETCH BACKWARD ALL"]
_EXACT_FAMILIES = ["count", "sum", "avg", "extreme", "discrete"]

COUNTER = "CREATE TABLE counter AS SELECT 1 AS id, 0 AS k, '' AS note"
RIVAL = ("UPDATE counter SET k = 1, note = ''", "UPDATE counter SET k = 3")


class Hazards(Queries):
    """`tables` have like columns, and `partners` hold only sound rows. Rechecks need COUNTER."""

    def __init__(self, random, tables, partners, unlike_collations, is_updated=True):
        super().__init__(random, None, depth=1, unlike_collations=unlike_collations)
        self.tables = tables
        self.partners = partners
        self.sound = False  # whether the current query's FROM or WHERE removes unsound rows
        self.guard = []
        # Until the extension is updated, a square that `numeric` cannot hold is an error.
        self.extremes = [text for text in _EXTREMES if is_updated or "variance" not in text]

    def next(self):
        write = self.random.choice([super().next] * 5 + [self._rescanned] * 2
                                   + [self._scrolled, self._rechecked])
        return replace(write(), may_fail=True)

    def _start(self, prepared=False):
        random = self.random
        self.sound = random.random() < 0.3
        self.guard = []
        table = random.choice(self.tables)
        # Often a few columns only, so that the domains and the collations come up.
        columns = NEVER_NULL + random.choice([COLUMNS, UNION_COLUMNS])
        form = random.choice(["table", "join", "join", "union", "union"])
        if form == "union":
            source = f"({union(random, self.tables, self.partners, self.sound)}) a"
            columns = UNION_COLUMNS
        elif form == "join":
            kind = "INNER" if self.sound else random.choice(["INNER", "LEFT", "LEFT", "FULL"])
            # The first table and the first partner are laid out alike.
            table, partner = random.choice([(table, random.choice(self.partners)),
                                            (self.tables[0], self.partners[0])])
            source = f"{table} a {kind} JOIN {partner} b ON a.id = b.id AND a.zone = b.zone"
        else:
            source = f"{table} a"
            self.guard = [SOUND.format("a")] * self.sound
        write = Expressions(random, ["a", "b"] if form == "join" else ["a"], columns, prepared,
                            self.unlike_collations)
        if form == "join" and kind != "FULL" and random.random() < 0.3:
            source += f" AND {self._pick(write, random.choice([_COLLATED, _COLLATED_PAIRS]))}"
        return source, write

    def _pick(self, write, templates):
        return write.fill(self.random.choice(templates), 0)

    def _keys(self, write, count):
        keys = super()._keys(write, count)
        if keys and self.random.random() < 0.15:
            keys.append(write.sorted_here(self._pick(write, _COLLATED_KEYS), "text"))
        return list(dict.fromkeys(keys))

    def _values(self, write):
        random = self.random
        values = super()._values(write)
        if random.random() < 0.2:
            values.append(unsplit_aggregate(write, self.depth))
        if "b" in write.aliases and random.random() < 0.3:
            values.append(random.choice(["sum(b.units)", "array_agg(DISTINCT b.units)"]))
        if random.random() < 0.1:
            values.append(f"count(*) FILTER (WHERE {self._pick(write, _COLLATED)})")
        if self.sound and random.random() < 0.5:
            values.append(f"sum({random.choice(_FAILING)})")
        if random.random() < 0.08:
            values.append(self._pick(write, self.extremes))
        return values

    def _conditions(self, write, source):
        random = self.random
        conditions = list(self.guard)
        if random.random() < 0.5:
            conditions += super()._conditions(write, source)
        if random.random() < 0.4:
            conditions.append(self._pick(write, _COLLATED))
        if self.sound and random.random() < 0.7:
            # A condition on both tables waits for their join.
            bound = "b.zone" if "b" in write.aliases else "5"
            conditions.append(f"{random.choice(_FAILING)} > {bound}")
        return conditions

    def _settings(self):
        choice = self.random.choice
        return super()._settings() | {"enable_partitionwise_join": choice(["off", "off", "on"]),
                                      "cpu_tuple_cost": choice([0.01, 1, 10]),
                                      "work_mem": choice(["64kB", "4MB"])}

    def _grouped(self, conditions=(), least_keys=0):
        """A query, its keys and its outputs. `id` and DISTINCT make many rows to fetch."""
        source, write = self._start()
        keys = self._keys(write, self.random.randint(least_keys, 1))
        keys += ["a.id"] * (self.random.random() < 0.3)
        outputs = keys + self._values(write)
        outputs += ["count(DISTINCT a.whole)"] * (self.random.random() < 0.5)
        conditions = [*self._conditions(write, source), *conditions]
        return select(outputs, source, conditions, ", ".join(keys)), keys, outputs

    def _scalar(self, outer):
        """A subquery with one exact value. Its rows or only its HAVING depend on `outer`."""
        source, write = self._start()
        value = self.random.choice(["count(DISTINCT a.whole)", "count(*)",
                                    aggregate(write, _EXACT_FAMILIES, self.depth, distinct=True)])
        conditions = self._conditions(write, source)
        conditions += self.random.choice([[], [f"a.id % 7 < {outer}"], [f"a.zone = {outer}"]])
        return (f"({select([value], source, conditions)}"
                f" HAVING count(COALESCE(a.zone + 0, 0)) >= {outer})")

    def _rescanned(self):
        random = self.random
        turns = "(VALUES (3), (1), (1), (4)) turn (k)"
        form = random.choice(["scalar", "lateral", "lateral", "exists", "loop"])
        settings = self._settings() | {"enable_material": "off"}
        if form == "scalar":
            return Query(f"SELECT k, {self._scalar('turn.k')} FROM {turns}", settings,
                         tolerances={})
        correlations = [[], ["a.id % 5 < turn.k"], ["a.zone = turn.k"]]
        sql, _, outputs = self._grouped([] if form == "loop" else random.choice(correlations))
        if form == "exists":  # leaves the groups half read
            return Query(f"SELECT k, EXISTS ({sql} HAVING count(*) >= turn.k) FROM {turns}",
                         settings, tolerances={})
        inside = (f"({sql}) inside ON turn.k > 1" if form == "loop"
                  else f"LATERAL ({sql} HAVING count(*) <> turn.k + 1) inside ON true")
        return Query(f"SELECT inside.*, k FROM {turns} LEFT JOIN {inside}", settings,
                     tolerances=tolerances(outputs))

    def _scrolled(self):
        sql, keys, outputs = self._grouped(least_keys=1)
        if ordered := self.random.random() < 0.5:
            sql += f" ORDER BY {positions(keys)}"
            moves = self.random.choices(_MOVES, k=5)
        else:
            moves = [f"MOVE {self.random.choice([1, 20, 'ALL'])}", "MOVE ABSOLUTE 0"]
        return Query(sql, self._settings(), ordered=ordered, moves=[*moves, "FETCH ALL"],
                     tolerances=tolerances(outputs))

    def _rechecked(self):
        value = self._scalar("counter.k")
        sql = self.random.choice([
            f"UPDATE counter SET note = {value}::text RETURNING k, note",
            f"UPDATE counter SET note = 'seen' WHERE {value} IS NOT NULL RETURNING k, note",
            f"SELECT k, {value} FROM counter FOR UPDATE",
            f"SELECT k, inside.* FROM counter, LATERAL {value} inside FOR UPDATE OF counter"])
        return Query(sql, self._settings(), tolerances={}, rival=RIVAL)
