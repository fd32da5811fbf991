"""Every call that a server's catalog allows one to write."""
import dataclasses
import functools
import itertools
import math
import random

from psycopg.sql import quote

from .edges import SCALARS, values_of

MOST_CASES = 600
TYPES = """
    SELECT format_type(oid, NULL) FROM pg_type
    WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
      AND typarray <> 0"""
FUNCTIONS = """
    SELECT proname::text, prokind = 'a', provariadic <> 0, proargtypes::regtype[]::text[]
    FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind IN ('f', 'a')
                   AND pronargs > 0 AND NOT proretset AND provolatile <> 'v'"""
OPERATORS = """
    SELECT oprname::text, array_remove(ARRAY[oprleft, oprright], 0::oid)::regtype[]::text[]
    FROM pg_operator WHERE oprnamespace = 'pg_catalog'::regnamespace"""
MODIFIED = {
    "numeric": ["numeric(10,2)", "numeric(3)", "numeric(10,-1)", "numeric(2,-3)", "numeric(3,5)"],
    "character varying": ["varchar(2)"],
    "character": ["char(4)"],
    "bit": ["bit(3)", "bit(40)"],
    "bit varying": ["varbit(2)"],
    "time without time zone": ["time(0)"],
    "time with time zone": ["timetz(0)"],
    "timestamp without time zone": ["timestamp(0)"],
    "timestamp with time zone": ["timestamptz(0)"],
    "interval": ["interval(0)", "interval year", "interval day", "interval hour to minute"],
}
ARRAYS = ["text[]", "character varying[]", "integer[]", "bigint[]", "numeric[]", "jsonb[]",
          "double precision[]", "boolean[]", "interval[]", "date[]"]
#: What the polymorphic types stand for, in turn.
INSTANCES = [
    {"any": element, "anyelement": element, "anynonarray": element, "anycompatible": element,
     "anyarray": f"{element}[]", "anycompatiblearray": f"{element}[]", "anyrange": span,
     "anymultirange": span.replace("range", "multirange")}
    for element, span in [("integer", "int4range"), ("numeric", "numrange"), ("date", "daterange"),
                          ("text", "")]]
#: Syntax that is not in the catalog, and calls that leave an argument to its default.
FORMS = [("subscript", "({})[{}]", ("integer[]", "integer")),
         ("subscript", "({})[{}:{}]", ("integer[]", "integer", "integer")),
         ("subscript", "({})[{}]", ("jsonb", "integer")),
         ("subscript", "({})[{}]", ("jsonb", "text")),
         ("subscript", "({})[{}]", ("point", "integer")),
         ("jsonb_strip_nulls", '"jsonb_strip_nulls"({})', ("jsonb",)),
         ("array", "ARRAY[{}, {}]", ("integer[]", "integer[]"))]


def spelled(type_name):
    """Without the length of one that the standard's names imply."""
    return {"character": "bpchar", "bit": '"bit"'}.get(type_name, type_name)


def column(type_name, position):
    return '"' + type_name.replace('"', "'") + f' {position}"'


@dataclasses.dataclass(frozen=True)
class Call:
    """`template` has a {} for each argument, which is a column unless `constants` has it."""

    name: str
    template: str
    types: tuple
    is_aggregate: bool = False
    constants: tuple = ()

    def __str__(self):
        return self.template.format(*self._arguments(lambda type_name, _: type_name))

    @property
    def sql(self):
        return self.template.format(*self._arguments(lambda *place: f"r.{column(*place)}"))

    def _arguments(self, variable):
        fixed = dict(self.constants)
        return [f"{quote(fixed[at])}::{spelled(name)}" if at in fixed else variable(name, at)
                for at, name in enumerate(self.types)]

    def values(self, position):
        return values_of(self.types[position], self.name, position)

    def with_constants(self, constants):
        return dataclasses.replace(self, constants=tuple(constants.items()))

    @functools.cached_property
    def inputs(self):
        """The type, position and values of each column. An aggregate reads two rows' worth."""
        return tuple((name, at + len(self.types) * row, (*self.values(at), None))
                     for row in range(1 + self.is_aggregate) for at, name in enumerate(self.types)
                     if at not in dict(self.constants))


@functools.cache
def combinations(choices):
    """All of them, or where those are too many, a fixed sample that favours ordinary values."""
    if len(choices) <= 2 or math.prod(map(len, choices)) <= MOST_CASES:
        return list(itertools.product(*choices))
    chance = random.Random(0)
    return [tuple(chance.choice(values[:3] if chance.random() < 0.4 else values)
                  for values in choices) for _ in range(MOST_CASES * len(choices))]


def _instances(types):
    return dict.fromkeys(tuple(instance.get(name.strip('"'), name) for name in types)
                         for instance in INSTANCES)


def _functions(database):
    for name, is_aggregate, is_variadic, types in database.rows(FUNCTIONS):
        slots = ["{}"] * len(types)
        if is_variadic and types[-1].endswith("[]"):
            slots[-1] = "VARIADIC {}"
        for instance in _instances(types):
            yield Call(name, f'"{name}"({", ".join(slots)})', instance, is_aggregate)


def _operators(database):
    for name, types in database.rows(OPERATORS):
        for instance in _instances(types):
            yield Call(name, f"({'{} ' * (len(types) - 1)}{name} {{}})", instance)


def _casts(database, scalars):
    """Those in pg_cast, those through text, and those between arrays."""
    pairs = database.rows(
        "SELECT castsource::regtype::text, casttarget::regtype::text FROM pg_cast")
    for other in scalars + ARRAYS:
        pairs += [("text", other), (other, "text")]
    pairs += [("character varying", "integer"), ("character", "numeric"), ("name", "bigint"),
              ("json", "jsonb"), *itertools.product(ARRAYS, ARRAYS)]
    for source, target in dict.fromkeys(pairs):
        element = target.removesuffix("[]")
        for name in [spelled(element), *MODIFIED.get(element, [])]:
            yield Call("cast", f"{{}}::{name}{target[len(element):]}", (source,))


def _constants():
    """The shard reads what the coordinator printed."""
    for name, values in SCALARS.items():
        call = Call("constant", "CASE WHEN {} THEN {} END", ("boolean", name))
        yield from (call.with_constants({1: value}) for value in values)


def calls(database):
    scalars = database.column(TYPES)
    storable = {*scalars, *ARRAYS, *(f"{name}[]" for name in SCALARS)}
    found = [*_functions(database), *_operators(database), *_casts(database, scalars),
             *(Call(*form) for form in FORMS), *_constants()]
    return [call for call in found if storable.issuperset(call.types)]
