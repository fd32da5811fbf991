"""Random trees of joins, for the order in which a fact may meet its dimensions.

They nest outer and semi joins, lateral subqueries, and subqueries whose outputs become
placeholders. Every table has the integers a, b and c, with few values.
"""
import itertools

from .joins import GROUP_FIRST, MIRRORED
from .running import Query

_DIMENSIONS = ["p", "p", "q", "u", "u", "(TABLE p UNION ALL TABLE u)",
               "(SELECT a, max(b) b, count(*)::int c FROM u GROUP BY 1)"]
_FACTS = ["sharded"] * 3 + ["here"] * 2 + [
    "(SELECT x.a, y.b, x.c FROM sharded x JOIN partner y ON x.c = y.c AND x.a = y.a)",
    "(SELECT x.a, y.b, x.c FROM sharded x LEFT JOIN partner y ON x.c = y.c AND x.a = y.a)",
    "(SELECT a, 1 b, c FROM sharded UNION ALL SELECT a, 2, c FROM here)"]
_KINDS = ["JOIN"] * 4 + ["LEFT JOIN"] * 5 + ["RIGHT JOIN"] * 2 + ["FULL JOIN"]

# Each `@` is a column, and each `#` a value.
_VALUES = ["@"] * 10 + ["coalesce(@, 1)", "(@ + @)", "(@ % 2)", "nullif(@, 2)", "coalesce(@, @)",
                        "greatest(@, @)", "CASE WHEN @ IS NULL THEN 1 ELSE @ END"]
_TESTS = ["# > 1", "@ IS NULL", "@ IS NOT NULL", "# <> #", "@ = 2", "(@ IS NULL OR @ < 3)",
          "@ IS DISTINCT FROM 1", "@ NOT IN (SELECT a FROM u WHERE a < 3)", "(SELECT true)",
          "(SELECT false)", "false"]
_AGGREGATES = ["count(*)", "sum(1)", "sum(#)", "count(#)", "count(DISTINCT #)", "max(#)", "avg(#)",
               "sum(#) FILTER (WHERE # > 1)", "sum(@ * @)", "var_pop(#)",
               "percentile_disc(0.5) WITHIN GROUP (ORDER BY #)"]
_LATERALS = ["SELECT z.a, # b, z.c + @ c FROM u z WHERE z.b = @",
             "SELECT z.a, # b, z.c + @ c FROM u z WHERE z.b = @ OFFSET 0",
             "SELECT g a, g % 2 b, @ c FROM generate_series(1, @) g", "SELECT # a, 1 b, @ c"]
_SEARCHES = [{}, {}, {}, {"enable_hashjoin": "off"}, {"join_collapse_limit": 1},
             {"enable_hashjoin": "off", "enable_mergejoin": "off"}, {"geqo_threshold": 2}]


def create_tables(cluster):
    for name in "sharded", "partner":
        cluster.create_table(name, "a int, b int, c int", "HASH (c)")
    cluster.coordinator.execute("""
        CREATE TABLE here AS SELECT nullif(n % 7, 0) a, nullif(n % 5, 4) b, nullif(n % 6, 5) c
        FROM generate_series(1, 400) n;
        INSERT INTO sharded SELECT * FROM here LIMIT 60;
        INSERT INTO partner SELECT * FROM here OFFSET 385;
        CREATE TABLE p (a int PRIMARY KEY, b int, c int);
        INSERT INTO p VALUES (0, 1, 1), (1, 2, NULL), (2, 2, 3), (3, NULL, 0), (5, 7, 2), (8, 0, 4);
        CREATE TABLE q (a int PRIMARY KEY, b int UNIQUE, c int);
        INSERT INTO q VALUES (1, 1, 1), (2, 3, NULL), (4, NULL, 2), (9, 2, 2);
        CREATE TABLE u (a int, b int, c int);
        CREATE INDEX ON u (a);
        INSERT INTO u VALUES (1, 1, 1), (1, 1, 1), (1, 2, 3), (2, NULL, 0), (NULL, 3, 2),
                             (4, 0, NULL), (7, 3, 3);
        ANALYZE here, sharded, partner, p, q, u""")


class NestedJoins:
    """A source is its text and the aliases that it shows."""

    def __init__(self, random):
        self.random = random
        self.aliases = (f"t{number}" for number in itertools.count(1))

    def next(self):
        choice = self.random.choice
        fact, is_sought = choice(_FACTS), self._chance(0.12)
        source, aliases = (self._tree(choice([1, 2])) if is_sought
                           else self._tree(choice([2, 3, 3, 4, 4, 5]), fact))
        tests = [self._exists(aliases, fact)] if is_sought else []
        while self._chance(0.4):
            tests.append(self._test(aliases))
        keys = list(dict.fromkeys(self._fill("#", aliases) for _ in range(choice([0, 1, 1, 2]))))
        totals = [self._fill(choice(_AGGREGATES), aliases) for _ in range(choice([1, 2, 3]))]
        grouping = ", ".join(keys) or "()"
        if keys and self._chance(0.15):
            grouping = f"ROLLUP ({grouping})"
        return Query(f"SELECT {', '.join(keys + totals)} FROM {source} "
                     f"WHERE {' AND '.join(tests) or 'true'} GROUP BY {grouping}",
                     choice([GROUP_FIRST, MIRRORED, MIRRORED, {}]) | choice(_SEARCHES))

    def _chance(self, share):
        return self.random.random() < share

    def _fill(self, form, aliases):
        choice = self.random.choice
        form = "".join(choice(_VALUES) if letter == "#" else letter for letter in form)
        return "".join(f"{choice(aliases)}.{choice('aabbc')}" if letter == "@" else letter
                       for letter in form)

    def _test(self, aliases):
        if self._chance(0.5):
            return self._exists(aliases)
        return self._fill(self.random.choice(_TESTS), aliases)

    def _on(self, left, right, needs_equality=False):
        choice = self.random.choice
        operator = "=" if needs_equality or self._chance(0.9) else "<"
        tests = [f"{self._fill(choice('@#'), left)} {operator} {self._fill(choice('@#'), right)}"
                 for _ in range(choice([1] * 6 + [2]))]
        if self._chance(0.25):
            tests.append(self._fill(choice(_TESTS), choice([left, right, left + right])))
        return "true" if not needs_equality and self._chance(0.05) else " AND ".join(tests)

    def _exists(self, aliases, fact=None):
        source, inner = self._tree(self.random.choice([1, 1, 2, 3]), fact)
        if self._chance(0.3):
            return f"{self._fill('@', aliases)} IN (SELECT {self._fill('#', inner)} FROM {source})"
        return (f"{self.random.choice(['', 'NOT '])}EXISTS "
                f"(SELECT FROM {source} WHERE {self._on(aliases, inner)})")

    def _named(self, table):
        alias = next(self.aliases)
        return f"{table} {alias}", [alias]

    def _tree(self, size, fact=None):
        source, aliases = (self._join(size, fact) if size > 1
                           else self._named(fact or self.random.choice(_DIMENSIONS)))
        if self._chance(0.82):
            return source, aliases
        outputs = ", ".join(f"{'1' if self._chance(0.1) else '#'} {name}" for name in "abc")
        where = f" WHERE {self._test(aliases)}" if self._chance(0.3) else ""
        fence = " OFFSET 0" if self._chance(0.1) else ""
        return self._named(f"(SELECT {self._fill(outputs, aliases)} FROM {source}{where}{fence})")

    def _join(self, size, fact):
        share, kind = self.random.randint(1, size - 1), self.random.choice(_KINDS)
        left_fact, right_fact = (fact, None) if self._chance(0.55) else (None, fact)
        left, on_left = self._tree(share, left_fact)
        if not right_fact and kind in ("JOIN", "LEFT JOIN") and self._chance(0.15):
            lateral = self._fill(self.random.choice(_LATERALS), on_left)
            right, on_right = self._named(f"LATERAL ({lateral})")
        else:
            right, on_right = self._tree(size - share, right_fact)
        on = self._on(on_left, on_right, needs_equality=kind == "FULL JOIN")
        return f"({left} {kind} {right} ON {on})", on_left + on_right
