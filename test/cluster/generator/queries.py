"""Random aggregate queries, each with the session settings to run it under."""
import re

from .aggregates import FAMILIES, aggregate, direction
from .columns import COLUMNS, ZONES
from .expressions import Expressions, Formulas
from .rounding import tolerances
from .running import Query

TIME_ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu",
              "America/Sao_Paulo", "Pacific/Apia", "CET", "EST5EDT", "-7", "+05:30",
              "AAA3BBB,M3.2.0,M11.1.0"]
SHAPES = ["plain", "grouping sets", "having", "limit", "window", "subquery", "cte", "cursor",
          "prepared", "page", "extremes", "distinct"]

# postgres_fdw sends all of a query's aggregates or none, and never this one.
_KEEPS_STOCK_LOCAL = "count(COALESCE(a.zone + 0, 0))"


def select(outputs, source, conditions, grouping=""):
    listed = ", ".join(f"{text} AS c{n}" for n, text in enumerate(outputs))
    where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
    return f"SELECT {listed} FROM {source}{where}" + (f" GROUP BY {grouping}" if grouping else "")


def positions(keys):
    return ", ".join(str(n + 1) for n in range(len(keys)))


class Queries:
    """Queries over `table` that every shard can aggregate.

    With `partner`, some join it to that table on `id` and `zone`. With `unlike_collations`, they
    avoid the plans in which stock sorts or aggregates under a shard's collation.
    """

    def __init__(self, random, table, *, partner=None, columns=None, aggregates=tuple(FAMILIES),
                 shapes=SHAPES, depth=2, distinct=True, unlike_collations=False):
        self.random = random
        self.table = table
        self.partner = partner
        self.columns = [column for column in COLUMNS if columns is None or column.name in columns]
        self.families = list(aggregates)
        self.shapes = list(shapes)
        self.depth = depth
        self.distinct = distinct
        self.unlike_collations = unlike_collations

    def next(self):
        return self._shaped(self.random.choice(self.shapes))

    def _page(self):
        """The first groups in the order of their keys."""
        random = self.random
        source, write = self._start()
        keys = self._keys(write, random.choice([1, 1, 2]))
        if random.random() < 0.4:
            keys.insert(0, "a.id")
        values = self._values_over(source, write)
        sql = select(keys + values, source, self._conditions(write, source), ", ".join(keys))
        sql += random.choice(["", "", " HAVING count(*) % 3 < 2"])
        order = self._order(keys)
        if random.random() < 0.2:
            sql = f"SELECT * FROM ({sql}) totals"
        sql += f" ORDER BY {order} LIMIT {random.choice([1, 3, 9])} OFFSET {random.randint(0, 2)}"
        return Query(sql, self._settings(), ordered=True, tolerances=tolerances(keys + values))

    def _extremes(self):
        source, write = self._start()
        values = [aggregate(write, ["extreme"], 0, False) for _ in range(self.random.randint(1, 3))]
        values += [_KEEPS_STOCK_LOCAL] * self.unlike_collations
        return Query(select(values, source, self._conditions(write, source)), self._settings())

    def _distinct(self):
        """DISTINCT, or DISTINCT ON with an order over every column, which leaves no ties."""
        random = self.random
        source, write = self._start()
        keys = self._keys(write, random.randint(1, 2))
        others = [key for key in self._keys(write, random.randint(0, 2)) if key not in keys]
        distinct = f"SELECT DISTINCT ON ({positions(keys)})" if others else "SELECT DISTINCT"
        sql = select(keys + others, source, self._conditions(write, source))
        sql = f"{sql.replace('SELECT', distinct, 1)} ORDER BY {self._order(keys + others)}"
        return Query(sql + random.choice(["", "", " LIMIT 3"]), self._settings(), ordered=True,
                     tolerances={})

    def crowd(self):
        """Some dozens of groups with many rows in each, or the best of them."""
        random = self.random
        source, write = self._start()
        number = f"(a.id % {random.randint(55, 90)})"
        key = random.choice([number, number, f"{number}::bigint", f"round({number}, a.id % 3)",
                             f"repeat('long ', {number} % 7) || {number}"])
        shown = f"trim_scale({key})" if key.startswith("round") else key
        values = self._values_over(source, write)
        conditions = self._conditions(write, source) * (random.random() < 0.3)
        if random.random() < 0.2:
            values.insert(0, f"count(DISTINCT {key})")
            return Query(select(values, source, conditions), self._settings(),
                         tolerances=tolerances(values))
        sql = select([shown, *values], source, conditions, key)
        sql += random.choice(["", "", " HAVING count(*) % 3 < 2", " HAVING sum(a.small) > 0"])
        rank = random.choice(["count(*)", "sum(a.price)", "avg(a.small)", "max(a.day)",
                              "sum(a.loose)"]) + direction(random)
        sql += random.choice(["", f" ORDER BY {rank}, 1 LIMIT 4 OFFSET {random.randint(0, 1)}",
                              f" ORDER BY {rank} FETCH FIRST 3 ROWS WITH TIES"])
        return Query(sql, self._settings(), ordered="LIMIT 4" in sql,
                     tolerances=tolerances([shown, *values]))

    def shortlist(self):
        """Groups that mostly lie on one shard, filtered or ranked by formulas over aggregates."""
        random = self.random
        source, write = self._start()
        formulas = Formulas(write)
        keys = random.choice([["a.zone"], ["a.zone", "a.id"]])
        values = [_KEEPS_STOCK_LOCAL if self.unlike_collations else "count(*)"]
        sql = select(keys + values, source, [], ", ".join(keys))
        if random.random() < 0.5:
            sql += f" HAVING {formulas.of('boolean', 3)}"
        rank = formulas.of(random.choice(["integer", "numeric", "timestamptz", "boolean"]), 3)
        sql += f" ORDER BY {rank}{direction(random)}, {positions(keys)} LIMIT 1"
        return Query(sql, self._settings(), ordered=True, tolerances={})

    def wrapped(self, major):
        """Aggregates over an OFFSET 0 wrapper, with any_value where the server has it."""
        _, write = self._start(alone=True)
        keys = self._keys(write, self.random.randint(0, 2))
        values = self._values(write)
        if major >= 16:
            values += [f"any_value({key})" for key in keys]
        inner = " AND ".join(["true", *self._conditions(write, self.table)])
        source = f"(SELECT * FROM {self.table} a WHERE {inner} OFFSET 0) a"
        return Query(select(keys + values, source, [], ", ".join(keys)), self._settings(),
                     tolerances=tolerances(keys + values))

    def _order(self, keys):
        return ", ".join(f"{n + 1}{direction(self.random)}" for n in range(len(keys)))

    def _shaped(self, shape):
        own_forms = {"page": self._page, "extremes": self._extremes, "distinct": self._distinct}
        if shape in own_forms:
            return own_forms[shape]()
        random = self.random
        source, write = self._start(prepared=shape == "prepared")
        needs_keys = shape in ("grouping sets", "limit", "window")
        keys = self._keys(write, random.choice([1, 1, 2, 3] if needs_keys else [0, 0, 1, 1, 2]))
        values = self._values_over(source, write)
        grouping = ", ".join(keys)
        if shape == "grouping sets":
            values.insert(0, f"GROUPING({grouping})")
            grouping = random.choice([f"ROLLUP ({grouping})", f"CUBE ({grouping})",
                                      f"GROUPING SETS (({keys[0]}), ({grouping}), ())",
                                      f"GROUPING SETS ({grouping})"])
        if shape == "window":
            values += ["rank() OVER (ORDER BY count(*))", "sum(count(*)) OVER ()"]

        sql = select(keys + values, source, self._conditions(write, source), grouping)
        if shape == "having":
            sql += " HAVING " + random.choice(
                ["count(*) > 1", "count(*) % 2 = 0", f"sum({write.of('integer', self.depth)}) > 9"])
        if shape == "limit":
            sql += (f" ORDER BY count(*) DESC, {positions(keys)}"
                    f" LIMIT 4 OFFSET {random.randint(0, 1)}")
        if shape == "subquery":
            sql = f"SELECT * FROM ({sql}) inside, (VALUES (1), (2)) twice"
        if shape == "cte":
            sql = f"WITH totals AS {random.choice(['', 'MATERIALIZED'])} ({sql}) TABLE totals"
        return Query(sql, self._settings(), write.arguments if shape == "prepared" else None,
                     ordered=shape == "limit", fetch=3 if shape == "cursor" else None,
                     tolerances=tolerances(keys + values))

    def _start(self, prepared=False, alone=False):
        """A FROM list, and a writer of expressions over it."""
        source, aliases = (f"{self.table} a", ["a"]) if alone else self._source()
        return source, Expressions(self.random, aliases, self.columns, prepared,
                                   self.unlike_collations)

    def _source(self):
        if self.partner and self.random.random() < 0.5:
            kind = self.random.choice(["INNER", "INNER", "LEFT"])
            return f"{self.table} a {kind} JOIN {self.partner} b USING (zone, id)", ["a", "b"]
        if self.partner and self.random.random() < 0.2:
            test = self.random.choice(["EXISTS", "NOT EXISTS"])
            return f"""(SELECT * FROM {self.table} own WHERE {test}
                (SELECT FROM {self.partner} WHERE zone = own.zone AND id = own.id)) a""", ["a"]
        return f"{self.table} a", ["a"]

    def _keys(self, write, count):
        random = self.random
        keys = [write.sort_key(random.choice(write.kinds), random.randint(0, self.depth))
                if random.random() < 0.85 else "a.zone" for _ in range(count)]
        # GROUP BY would take a constant for a position or reject it.
        return list(dict.fromkeys(key if re.search(r"[a-d]\.|\$", key) else "a.zone"
                                  for key in keys))

    def _values(self, write):
        values = [aggregate(write, self.families, self.depth, self.distinct)
                  for _ in range(self.random.choice([1, 1, 2, 3, 5]))]
        return values + [_KEEPS_STOCK_LOCAL] * self.unlike_collations

    def _values_over(self, source, write):
        values = self._values(write)
        if self.partner and self.partner in source:  # whole rows keep partitions from pairing
            return [value.replace("a.*", "*") for value in values]
        return values

    def _conditions(self, write, source):
        conditions = [write.of("boolean", max(self.depth, 1))
                      for _ in range(self.random.choice([0, 0, 1, 1, 2]))]
        if self.random.random() < 0.2:
            zone = self.random.randint(0, ZONES)
            # Only inner joins still pair partitions when the key is fixed at run time.
            late = [] if "LEFT" in source or "EXISTS" in source else ["= (SELECT {})"]
            conditions.append("a.zone " + self.random.choice(["< {}", "= {}", *late]).format(zone))
        return conditions

    def _settings(self):
        choice = self.random.choice
        return {"TimeZone": choice(TIME_ZONES),
                "DateStyle": choice(["ISO, MDY", "ISO, DMY", "SQL, DMY", "German"]),
                "IntervalStyle": choice(["postgres", "sql_standard", "iso_8601"]),
                "enable_hashagg": choice(["on", "on", "off"]),
                "enable_partitionwise_aggregate": choice(["off", "off", "on"])}
