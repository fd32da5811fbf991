"""Random expressions of a given kind, all of which a shard can evaluate and none of which fail.

In a template, <kind> stands for another expression and <=kind> for a constant or a parameter.
"""
import re

from psycopg.sql import quote

from .columns import COLUMNS

_UNITS = ["minute", "hour", "day", "week", "month", "quarter", "year"]
_FIELDS = ["hour", "day", "dow", "isodow", "doy", "week", "month", "year", "minute", "epoch"]
_SPANS = ["1 day", "24 hours", "1 month", "1 mon 1 day 1 hour", "-7 days", "30 minutes"]
_ZONES = ["UTC", "Asia/Tokyo", "America/New_York", "CET", "PDT", "UTC+3"]
_COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]
_ORDERED = ["integer", "big", "numeric", "odd numeric", "float", "odd float", "c text", "date",
            "timestamp", "timestamptz", "time", "interval", "uuid", "money", "inet", "enum"]
_MIXED = [("date", "timestamptz"), ("timestamp", "timestamptz"), ("timestamptz", "date"),
          ("timestamptz", "timestamp"), ("date", "timestamp"), ("integer", "numeric"),
          ("float", "integer")]

# Each inner list is one choice among the kind's, however many variants it has.
TEMPLATES = {
    "integer": [
        "(<integer> + <integer>)", "(<integer> % 4)", "abs(<integer>)", "(- <integer>)",
        "(<integer> / NULLIF(<integer>, 0))", "length(<text>)", "strpos(<text>, 'e')",
        "(<jsonb> ->> 'n')::integer", "(<integer array>)[1]", "cardinality(<text array>)",
        "(<boolean>)::integer", "(<integer>)::text::integer", "((<date> - <date>) % 50)",
        "CASE <text> WHEN 'pear' THEN 1 WHEN <text> THEN 2 END",
        "CASE <enum> WHEN 'sad' THEN <integer> ELSE 0 END", "width_bucket(<float>, -2, 8, 4)"],
    "numeric": [
        "(<numeric> + <numeric>)", "(<numeric> * <integer>)", "(<numeric> / 3)",
        "round(<numeric>, 1)", "(<integer>)::numeric(8,3)", "(<big>)::numeric", "floor(<numeric>)",
        [f"extract({field} FROM <timestamptz>)" for field in _FIELDS],
        [f"extract({field} FROM <timestamp>)" for field in _FIELDS],
        "extract(year FROM <date>)", "extract(epoch FROM <interval>)", "(<money>)::numeric",
        "(floor(extract(epoch FROM <timestamptz>) / 3600) * 3600)"],
    "money": ["(<numeric> % 1000)::money", "(<integer> + 0)::money", "(<money> + <=money>)"],
    "float": ["(<float> + <float>)", "(<float> * 0.5::float8)", "(<integer>)::float8",
              [f"date_part('{field}', <timestamptz>)" for field in _FIELDS[:-1]]],
    "text": [
        "(<text> || <text>)", "left(<text>, 2)", "substring(<text> FROM 2 FOR 2)", "trim(<text>)",
        "replace(<text>, 'e', '''')", "(<integer>)::text", "(<jsonb> ->> 's')", "(<enum>)::text",
        "split_part(<text>, ' ', 1)", "concat(<text>, '-', <integer>)", "md5(<text>)",
        "(<text>)::varchar(2)", "(<char>)::text", "to_char(<timestamptz>, 'YYYY-MM-DD HH24')",
        "to_char(<date>, 'Mon YY')"],
    "c text": ["lower(<c text>)", "upper(<c text>)", "(<c text> || 'x')"],
    "date": ["(<timestamptz>)::date", "date(<timestamp>)", "(<date> + <integer>)", "current_date"],
    "timestamp": [
        "(<timestamptz>)::timestamp", "(<date>)::timestamp", "(<timestamp> + <interval>)",
        [f"date_trunc('{unit}', <timestamp>)" for unit in _UNITS],
        [f"(<timestamptz> AT TIME ZONE '{zone}')" for zone in _ZONES]],
    "timestamptz": [
        "(<timestamp>)::timestamptz", "(<date>)::timestamptz", "(<timestamptz> - <interval>)",
        "(<timestamptz> + <interval>)", "date_trunc('day', <timestamptz>, 'Asia/Kolkata')",
        "date_trunc('month', <date>)", "date_bin('15 min', <timestamptz>, '2001-01-01 00:00Z')",
        [f"date_trunc('{unit}', <timestamptz>)" for unit in _UNITS],
        [f"(<timestamptz> {sign} interval '{span}')" for sign in "+-" for span in _SPANS],
        [f"(<timestamp> AT TIME ZONE '{zone}')" for zone in _ZONES]],
    "time": ["(<timestamptz>)::time"],
    "interval": ["(<timestamptz> - <timestamptz>)", "(<interval> * 2)"],
    "boolean": [
        [f"(<{kind}> {test} <={kind}>)" for kind in _ORDERED for test in _COMPARISONS],
        [f"(<{kind}> {test} <{kind}>)" for kind in _ORDERED for test in _COMPARISONS],
        [f"(<{one}> {test} <{mark}{other}>)"
         for one, other in _MIXED for test in _COMPARISONS for mark in ("", "=")],
        [f"(<{kind}> {test} (<={kind}>, <={kind}>, <={kind}>))"
         for kind in ("integer", "text", "enum", "date", "char", "money")
         for test in ("IN", "NOT IN")],
        [f"(<{kind}> {test} <={kind}>)" for kind in ("text", "enum", "char", "jsonb", "bytea")
         for test in ("=", "<>", "IS DISTINCT FROM", "IS NOT DISTINCT FROM")],
        [f"(<{column.kind}> IS {word}NULL)" for column in COLUMNS for word in ("", "NOT ")],
        ["(<text> LIKE '%e%')", "(<text> NOT LIKE 'p_a%')", "(<text> LIKE '50!%' ESCAPE '!')",
         "(<c text> ILIKE 'PE%')", "(<text> ~ '^[a-p]+')", "(<c text> ~* '\\w e')"],
        ["(<jsonb> ? 's')", "(<jsonb> @> '{\"n\": 1}')", "(<integer> = ANY (<integer array>))",
         "(<text array> && <=text array>)", "(<integer array> @> ARRAY[<integer> + 0])",
         "(<text> = ANY (<=text array>))", "(<inet> << '10.0.0.0/8')"],
        ["(<boolean> IS TRUE)", "(<boolean> IS NOT FALSE)", "(<boolean> IS UNKNOWN)"],
        ["(<timestamptz> > now() - interval '7 days')", "(<date> < now() - interval '1 year')",
         "(<timestamptz> < current_date - 1)", "(<integer> < (SELECT 5))"],
        "(<boolean> AND <boolean>)", "(<boolean> OR <boolean>)", "(NOT <boolean>)",
        "(<integer> BETWEEN 0 AND <=integer>)"],
}
_CONDITIONALS = ["CASE WHEN <boolean> THEN <{0}> ELSE <{0}> END", "COALESCE(<{0}>, <={0}>)",
                 "NULLIF(<{0}>, <={0}>)"]

# What makes equal values of a kind print alike, where arithmetic can yield 1.0 and 1.00, or -0.
_CANONICAL = {"numeric": "round({}, 3)", "odd numeric": "round({}, 3)", "float": "({} + 0::float8)",
              "interval": "make_interval(secs => extract(epoch FROM {}))"}
_COLLATED = ("text", "char", "text array", "jsonb")


class Expressions:
    """Writes the expressions of one query. With `prepared`, constants become its `arguments`."""

    def __init__(self, random, aliases, columns, prepared, unlike_collations):
        self.random = random
        self.aliases = aliases
        self.columns = columns
        self.prepared = prepared
        self.unlike_collations = unlike_collations
        self.arguments = []
        self.kinds = sorted({column.kind for column in columns})

    def of(self, kind, depth):
        if depth <= 0 or self.random.random() < 0.2:
            return self.column(kind)
        choices = TEMPLATES.get(kind, [])
        if not choices or self.random.random() < 0.2:
            extremes = ["GREATEST(<{0}>, <{0}>)", "LEAST(<{0}>, <={0}>)"] * (kind in _ORDERED)
            choices = [template.format(kind) for template in _CONDITIONALS + extremes]
        template = self.random.choice(choices)
        if isinstance(template, list):
            template = self.random.choice(template)
        return self.fill(template, depth - 1)

    def fill(self, template, depth):
        return re.sub(r"<(=?)([a-z][a-z ]*)>",
                      lambda hole: self.constant(hole[2]) if hole[1]
                      else self.of(hole[2], depth), template)

    def comparable(self, kind, depth):
        """An expression whose equal values are indistinguishable."""
        text = self.of(kind, depth)
        return text if re.fullmatch(r"\w+\.\w+", text) else _CANONICAL.get(kind, "{}").format(text)

    def sort_key(self, kind, depth):
        return self.sorted_here(self.comparable(kind, depth), kind)

    def sorted_here(self, text, kind):
        """postgres_fdw would merge rows that shards sorted their own way, but sends no COALESCE."""
        if self.unlike_collations and kind in _COLLATED:
            return f"COALESCE({text}, {self.constant(kind)})"
        return text

    def column(self, kind):
        names = [column.name for column in self.columns if column.kind == kind]
        if not names:
            return self.constant(kind)
        return f"{self.random.choice(self.aliases)}.{self.random.choice(names)}"

    def constant(self, kind):
        column = self.random.choice([column for column in COLUMNS if column.kind == kind])
        literal = quote(str(self.random.choice(column.values))).strip()
        type_name = "integer" if kind == "integer" else column.type
        if self.prepared and self.random.random() < 0.7:
            self.arguments.append(f"{literal}::{type_name}")
            return f"(${len(self.arguments)}::{type_name})"
        return f"({literal}::{type_name})"


class Formulas(Expressions):
    """Expressions over a group: where `rows` would write a column, this writes an aggregate."""

    def __init__(self, rows):
        vars(self).update(vars(rows))
        self.rows = rows

    def column(self, kind):
        if kind == "integer" and self.random.random() < 0.6:
            return "count(*)::integer"
        if kind == "boolean":
            return f"bool_or({self.rows.column(kind)})"
        if kind not in _ORDERED or kind == "uuid":
            return self.constant(kind)
        return f"{self.random.choice(['min', 'max'])}({self.rows.comparable(kind, 1)})"
