"""The columns of every generated table, and the values that they draw from.

No column holds two values that are equal but print differently, since PostgreSQL may answer with
either. Floats are small multiples of a quarter, so that their sums are exact in any order.
"""
from dataclasses import dataclass
from datetime import datetime, timedelta

TYPES = """CREATE TYPE mood AS ENUM ('sad', 'so so', 'happy');
           CREATE DOMAIN quantity AS integer CHECK (VALUE >= 0);
           CREATE DOMAIN pack AS integer NOT NULL CHECK (VALUE > 0);
           CREATE DOMAIN label AS text NOT NULL CHECK (length(VALUE) < 9);
           CREATE FUNCTION unsent(x boolean) RETURNS boolean IMMUTABLE PARALLEL SAFE
               LANGUAGE plpgsql AS 'BEGIN RETURN x; END';
           CREATE FUNCTION unsent(x integer) RETURNS integer STABLE PARALLEL SAFE
               LANGUAGE plpgsql AS 'BEGIN RETURN x % 7; END'"""

# Clock changes in New York, Berlin, Lord Howe, São Paulo (at midnight) and Apia (a whole day).
_CHANGES = ["2024-03-10 07:00", "2024-11-03 06:00", "2024-03-31 01:00", "2024-10-27 01:00",
            "2024-04-06 15:00", "2018-11-04 03:00", "2011-12-30 10:00"]
MOMENTS = [str(datetime.fromisoformat(change) + timedelta(minutes=minutes))
           for change in _CHANGES for minutes in (-1470, -270, -30, 0, 30, 90, 1410)]
WORDS = ["", "pear", "Pear", "Quince", "it's", "a\\b", "50%", "é", "$1", "x y", "12"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: str  # what expressions and aggregates it suits
    values: list


COLUMNS = [
    Column("small", "smallint", "integer", [-3, 0, 1, 2, 7, 100]),
    Column("whole", "integer", "integer", list(range(-20, 40, 3))),
    Column("amount", "quantity", "integer", [0, 1, 5, 12]),
    Column("huge", "bigint", "big", [0, -5, 2**53 + 1, 2**53 + 2, 2**63 - 1, -2**63]),
    Column("edge", "integer", "big", [2**31 - 1, -2**31, 46341, 1]),
    Column("price", "numeric(12,2)", "numeric", ["0", "0.01", "19.99", "-7.5", "1234567.89"]),
    Column("loose", "numeric", "numeric", ["1", "2.50", "-0.001", "1e20", "3.141592653589793238"]),
    Column("odd", "numeric", "odd numeric", [1, 2, 3.5, 4] * 8 + ["NaN", "Infinity", "-Infinity"]),
    Column("single", "real", "float", [-2.5, 0, 0.25, 1, 8.75]),
    Column("ratio", "double precision", "float", [n / 4 for n in range(-9, 30, 2)]),
    Column("wild", "double precision", "odd float",
           [1, 2, 3.5, 4] * 8 + ["NaN", "Infinity", "-Infinity"]),
    Column("cash", "money", "money", ["0", "1.25", "-3", "1000.10"]),
    Column("flag", "boolean", "boolean", [True, True, False]),
    Column("word", "text", "text", WORDS),
    Column("code", "varchar(8)", "text", WORDS[:6]),
    Column("bytewise", 'text COLLATE "C"', "c text", WORDS),
    Column("padded", "char(4)", "char", ["a", "ab", "B", ""]),
    Column("day", "date", "date", sorted({moment[:10] for moment in MOMENTS})),
    Column("wall", "timestamp", "timestamp", MOMENTS),
    Column("at", "timestamptz", "timestamptz", [f"{moment}+00" for moment in MOMENTS]),
    Column("clock", "time", "time", ["00:00", "01:30", "12:00:00.5", "23:59:59"]),
    Column("span", "interval", "interval",
           ["0", "1 day", "-1 day", "1 mon", "90 min", "1 year -2 days 3 hours", "0.000001 sec"]),
    Column("token", "uuid", "uuid", [f"{n:032x}" for n in (1, 2, 2**127)]),
    Column("document", "jsonb", "jsonb",
           ['{"n": 1, "s": "pear"}', '{"n": 20, "a": [1, 2]}', '{"s": "it\'s"}', "{}"]),
    Column("numbers", "integer[]", "integer array", ["{}", "{1}", "{1,2,NULL}", "{7,2}"]),
    Column("tags", "text[]", "text array", ["{}", "{pear}", '{Quince,"x y"}']),
    Column("feeling", "mood", "enum", ["sad", "so so", "happy"]),
    Column("bits", "bit(4)", "bit", ["0000", "1010", "0111"]),
    Column("address", "inet", "inet", ["10.0.0.1", "10.1.0.0/16", "::1"]),
    Column("blob", "bytea", "bytea", ["\\x", "\\x00ff", "\\x27"]),
]
#: Stock raises an error when a shard's outer join sends a NULL for one of these.
NEVER_NULL = [Column("units", "pack", "integer", [1, 6, 12]),
              Column("title", "label", "text", WORDS)]
#: The rows in which the column `digits` holds a number.
SOUND = "{}.id % 5 <> 0"
ZONES = 6  # values of the column `zone`, by which layouts divide the rows
DEFINITIONS = ["id integer NOT NULL", "zone integer NOT NULL", "digits text",
               *(f"{column.name} {column.type}" for column in NEVER_NULL + COLUMNS)]


def create_types(db):
    if not db.value("SELECT to_regtype('mood')"):
        db.execute(TYPES)


def create_sample(db, random, name, rows=300):
    """A local table. One zone is empty, and another has only NULLs in some columns."""
    create_types(db)
    db.execute(f"CREATE TABLE {name} ({', '.join(DEFINITIONS)})")
    empty, sparse, *others = random.sample(range(ZONES), ZONES)
    absent = random.sample(COLUMNS, len(COLUMNS) // 3)
    null_share = [random.choice([0, 0.1, 0.5]) for _ in COLUMNS]

    def row(number):
        zone = random.choice([sparse, *others, others[0]])
        digits = random.randrange(20) if number % 5 else "n/a"
        return [number, zone, digits, *(random.choice(column.values) for column in NEVER_NULL), *(
            None if random.random() < share or (zone == sparse and column in absent)
            else random.choice(column.values) for column, share in zip(COLUMNS, null_share))]

    db.copy_rows(name, map(row, range(rows)))
