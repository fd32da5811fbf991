"""The values at which versions of PostgreSQL are likely to part."""


def words(text):
    return [word.strip() for word in text.split("|")]


def integers(bits):
    return [*"2 0 1 -1 7 -10 100".split(), str(2**(bits - 1) - 1), str(-2**(bits - 1))]


FRACTIONS = "2.5 0 -0 1 -1 0.1 -0.5 29 100 1e-7 1e10 1e19 NaN Infinity -Infinity".split()
STRINGS = ["abc", "", " a b ", "b", "Wést_ß", "%b_", "a\\", "(a|b)+", "1", "a,b,,c"]
#: Text that a cast reads.
LITERALS = [" 12 ", "", *words(r"""
    -7 | +7 | 1_000 | -1_2_3 | 1__0 | _1 | 1_ | 0x1F | -0X1f | 0o17 | 0b11 | 0x_1 | 0x1_0 | 010
    | 1.5 | .5 | 5. | 1_0.0_1 | 1._5 | 1e3 | 1e1_0 | 1e 3 | 1e+ 3 | 0x1e
    | 1e400 | 1e-400 | 1e200000
    | 32768 | -32768 | 2147483648 | -2147483648 | 4294967296 | -9223372036854775808
    | 9223372036854775808 | NaN | -NaN | +NaN | inf | -Infinity | t | of | yes | null | abc | - | +
    | "a" | "\u0000" | "\ud83d" | "\ud83d\ude00" | {"a": 1, "a": [2]} | [1, | [1_0] | {1,2}
    | 10.1.2.3 | 10.1/16 | ::ffff:1.2.3.4/120 | 08:00:2b:01:02:03 | 08002b0102030405
    | a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11 | {a0eebc999c0b4ef8bb6d6bb9bd380a11}""")]
DOCUMENTS = words(r"""
    {"a": 1, "b": {"a": null}, "abc": [null, 2]} | null | true | 1 | 2.50 | 1e30 | 40000 | "abc"
    | "1" | [] | {} | [1, "b", null, {"a": null}] | {"a": null} | [[1]] | "\u00e9\n" """)
DAYS = words("""
    2024-02-29 | 2018-11-04 | 2000-01-01 | 1999-12-31 | 2021-01-03 | 0001-01-01 | 0001-12-31 BC
    | 4714-11-24 BC | 294276-12-31 | infinity | -infinity""")
MOMENTS = [*DAYS, *words("""
    2018-02-17 23:30 | 2018-02-18 02:30 | 2024-01-31 12:34:56.789012 | 1969-12-31 23:59:59.5
    | 1880-06-01 12:00 | 200000-07-01 12:00 | 294276-12-31 23:59:59.999999""")]
SPANS = words("""
    1 day | 0 | 1 mon | -1 mon | 15 min | -00:00:00.000001 | 1 mon -30 days | 35 days 25:00:00.5
    | -1 year -5 mons -13 days -01:02:03.456789 | 1 mon -1 day 1 hour | 300000 years
    | 2147483647 mons | -2147483648 mons | 2147483647 days | -2147483648 days
    | 2147483647 mons 30 days | 2147483647 days 24:00 | 2000000000 hours | -2000000000 hours
    | infinity | -infinity""")
ADDRESSES = words("10.1.0.0/16 | 10.1.2.3/32 | 0.0.0.0/0 | 255.255.255.255/32 | ::1/128 | ff::/16")
BITS = ["101", "", "0", "11111111", "1" * 33]


def ranges(low, middle, high):
    return [f"[{low},{middle})", "empty", "(,)", f"[{middle},{high}]", f"({low},)", f"(,{high}]"]


SCALARS = {
    "boolean": ["t", "f"],
    "smallint": integers(16),
    "integer": integers(32),
    "bigint": integers(64),
    "oid": ["1", "0", "4294967295"],
    "oidvector": ["1 2", "", "4294967295"],
    "int2vector": ["1 2", "", "-32768"],
    "real": [*FRACTIONS, "3.4e38", "1e-45"],
    "double precision": [*FRACTIONS, "1.7e308", "-1.7e308", "5e-324", "0.49999999999999994"],
    "numeric": [*FRACTIONS, "1.500", "0." + "9" * 30, "12345678901234567890.123456789", "1e-40",
                "1e100", "2147483647.5", "-9223372036854775808"],
    "money": words("1.50 | 0 | -0.01 | 92233720368547758.07 | -92233720368547758.08"),
    "text": STRINGS,
    "character varying": STRINGS,
    "character": STRINGS,
    "name": STRINGS,
    "bytea": words(r"abc | \x | \x00ff | \x80 | \x0102030405060708"),
    "bit": BITS,
    "bit varying": BITS,
    "date": [*DAYS, "300000-01-01", "294277-01-01", "5874897-12-31"],
    "timestamp without time zone": MOMENTS,
    "timestamp with time zone": [at if "infinity" in at else f"{at} +00" for at in MOMENTS],
    "time without time zone": words("12:34:56.789012 | 00:00 | 24:00 | 23:59:59.999999"),
    "time with time zone": words("12:34:56.789+02 | 00:00+15:59 | 24:00-15:59 | 10:34:56.789+00"),
    "interval": SPANS,
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "0" * 32, "f" * 32],
    "json": [*DOCUMENTS, '{"a": 1, "a": 2}', r'{"a": "\u0000"}'],
    "jsonb": DOCUMENTS,
    "inet": [*ADDRESSES, "10.1.2.3/8"],
    "cidr": ADDRESSES,
    "macaddr": ["08:00:2b:01:02:03", "ff:ff:ff:ff:ff:ff"],
    "macaddr8": ["08:00:2b:ff:fe:01:02:03", "ff:ff:ff:ff:ff:ff:ff:ff"],
    "pg_lsn": ["1/1", "0/0", "FFFFFFFF/FFFFFFFF"],
    "tid": ["(1,2)", "(0,0)", "(4294967295,65535)"],
    "point": words("(1,2) | (0,0) | (-1,1e-7) | (1e308,1e308) | (NaN,1) | (Infinity,0)"),
    "box": words("(2,2),(0,0) | (1,1),(1,1) | (9,9),(3,-1) | (Infinity,1),(0,0) | (NaN,1),(0,0)"),
    "circle": words("<(0,0),2> | <(1,1),0> | <(9,9),1> | <(0,0),Infinity> | <(NaN,0),1>"),
    "polygon": words("((0,0),(4,0),(0,4)) | ((1,1)) | ((5,5),(6,5),(6,6),(5,6)) | ((NaN,0),(1,1))"),
    "tsvector": ["a:1 b:2A", "", "a b", "abc:16383"],
    "tsquery": words("a | !a | a <-> b | a:* & !b:A | !a <2> !b"),
    "int4range": ranges(1, 5, 2147483646),
    "int8range": ranges(1, 5, 9223372036854775806),
    "numrange": ranges("1.0", "2.5", "Infinity"),
    "daterange": ranges("-infinity", "2024-01-01", "infinity"),
    "tsrange": ranges("-infinity", "2024-01-01", "infinity"),
    "tstzrange": ranges("-infinity", "2024-01-01 +00", "infinity"),
}
for name in [name for name in SCALARS if name.endswith("range")]:
    first, _, everything, second, *_ = SCALARS[name]
    SCALARS[name.replace("range", "multirange")] = [
        f"{{{first}}}", "{}", f"{{{everything}}}", f"{{{first},{second}}}"]

UNITS = """hour microseconds milliseconds second minute day week month quarter year decade century
           millennium dow isodow doy isoyear julian epoch timezone timezone_hour Y wrong""".split()
#: Names, abbreviations, offsets and POSIX rules. Some are abbreviations in the session's zone.
ZONES = """Europe/Berlin UTC -03 -02 +09 +03 -3 -03:30 LMT JST JDT EST CET MSK Japan Etc/GMT+3
           XXX-2 AAA3BBB utc <-03>3 z nowhere""".split()
FORMATS = ["YYYY-MM-DD HH24:MI:SS.US", "IYYY-IW-ID IDDD DDD WW W Q J CC", "Y,YYY YYY YY Y BC",
           "FMDay Dy D Month Mon", "HH12 AM SSSS MS FF1 FF6", "RM rm", "DDth YYYYTH", '"a\\"b" \\']
COUNTS = ["2", "0", "-1", "7"]
#: For arguments that are words of a small language, or that say how much memory to take.
ARGUMENTS = {
    **{(name, 0): UNITS for name in ("extract", "date_part", "date_trunc")},
    ("date_trunc", 2): ZONES,
    ("timezone", 0): ZONES,
    ("to_char", 1): FORMATS,
    **{(name, 1): ["hex", "base64", "escape"] for name in ("encode", "decode")},
    ("length", 1): ["UTF8", "LATIN1"],
    ("regexp_replace", 3): ["g", "", "i", "1"],
    **{(name, 2): ["[)", "[]", "(]", "()"] for name in SCALARS if name.endswith("range")},
}


def quoted_element(value):
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def values_of(type_name, function=None, position=0):
    """The first is an ordinary value. A type that shards may be sent must have some."""
    if type_name.endswith("[]"):
        elements = [quoted_element(value) for value in values_of(type_name[:-2], function)]
        between = ";" if type_name == "box[]" else ","
        a, b = elements[:2]
        singles = elements if function == "cast" else elements[-3:]
        return [f"{{{b}{between}{a}}}", "{}", f"{{{a}{between}NULL}}", f"[0:0]={{{a}}}",
                f"{{{{{a}}}{between}{{{b}}}}}", f"[2147483646:2147483646]={{{a}}}",
                *(f"{{{element}}}" for element in singles)]
    if function == "cast" and SCALARS[type_name] is STRINGS:
        return STRINGS + LITERALS
    if function in ("repeat", "lpad", "rpad") and type_name == "integer":
        return COUNTS
    if type_name in ("text", "name"):
        return ARGUMENTS.get((function, position), STRINGS)
    return SCALARS[type_name]
