"""Random calls of every built-in aggregate that splits, by family, and of some that do not."""

_EXACT = ["integer", "big", "numeric", "odd numeric"]
_NUMBERS = [*_EXACT, "float", "odd float"]
_ORDERED = [*_NUMBERS, "money", "text", "c text", "char", "date", "timestamp", "timestamptz",
            "time", "interval", "enum", "inet", "integer array", "text array"]
_SORTABLE = [*_ORDERED, "boolean", "uuid", "bit", "bytea", "jsonb"]
_SCALARS = [kind for kind in _SORTABLE if "array" not in kind]
_DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]

# family: (names, kinds of argument)
FAMILIES = {
    "count": (["count"], _SORTABLE),
    "sum": (["sum"], [*_NUMBERS, "interval", "money"]),
    "avg": (["avg"], [*_NUMBERS, "interval"]),
    "extreme": (["min", "max"], _ORDERED),
    "spread": (["variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop"],
               _NUMBERS),
    "pair": (["corr", "covar_pop", "covar_samp", "regr_count", "regr_avgx", "regr_avgy",
              "regr_sxx", "regr_syy", "regr_sxy", "regr_slope", "regr_intercept", "regr_r2"],
             ["float", "integer", "float", "odd float"]),
    "logic": (["bool_and", "bool_or", "every"], ["boolean"]),
    "bits": (["bit_and", "bit_or", "bit_xor"], ["integer", "big", "bit"]),
    "continuous": (["percentile_cont"], ["integer", "numeric", "float", "interval"]),
    "discrete": (["percentile_disc", "mode"], _SORTABLE),
    "collection": (["array_agg", "json_agg", "jsonb_agg"], _SCALARS),
    "string": (["string_agg"], ["text", "c text"]),
    "first": (["array_agg"], _SCALARS),
}
_FRACTIONS = ["0.5", "0", "1", "0.33", "0.999", "NULL::float8", "ARRAY[0.75, NULL, 0.1]"]

# What no shard can compute, around an argument; and the kinds that each family then takes.
_FINISHED = ["CASE WHEN unsent(<boolean>) THEN @ END", "CASE unsent(<integer>) WHEN 1 THEN @ END"]
_FINISHED_NUMBERS = ["(unsent(<integer>) * @)", "COALESCE(@, unsent(<integer>))"]
_FINISHED_KINDS = {"sum": _EXACT, "avg": _EXACT, "spread": ["integer", "big"], "pair": []}

# They order their input or ignore its order, so that each has one right answer.
_UNSPLIT = [
    ("array_agg({0} ORDER BY {0})", ["integer", "numeric", "text", "date", "enum"]),
    ("cardinality(array_agg({0}))", ["integer", "text"]),
    ("string_agg({0}, ',' ORDER BY {0} DESC)", ["text", "c text"]),
    ("jsonb_agg({0} ORDER BY {0})", ["integer", "text", "jsonb"]),
    ("rank(5) WITHIN GROUP (ORDER BY {0})", ["integer", "numeric"]),
]


def unsplit_aggregate(expressions, depth):
    template, kinds = expressions.random.choice(_UNSPLIT)
    return template.format(expressions.sort_key(expressions.random.choice(kinds),
                                                expressions.random.randint(0, depth)))


def direction(random):
    return random.choice(_DIRECTIONS)


def aggregate(expressions, families, depth, distinct):
    random = expressions.random
    family = random.choice(families)
    names, kinds = FAMILIES[family]
    name = random.choice(names)
    kinds = [kind for kind in kinds if kind in expressions.kinds] or kinds
    is_distinct = family in ("collection", "string", "first") or distinct and random.random() < 0.15

    finished_kinds = [kind for kind in kinds if kind in _FINISHED_KINDS.get(family, kinds)]
    is_finished = finished_kinds and random.random() < 0.1
    if is_finished:
        kinds = finished_kinds

    def argument():
        chooses_a_value = family in ("extreme", "continuous", "discrete")
        write = (expressions.sort_key if is_distinct
                 else expressions.comparable if chooses_a_value else expressions.of)
        kind = random.choice(kinds)
        text = write(kind, random.randint(0, depth))
        if not is_finished or random.random() < 0.3:
            return text
        is_term = kind == "integer" or (kind in ("numeric", "odd numeric") and family == "sum"
                                        and not is_distinct)
        template = random.choice(_FINISHED + _FINISHED_NUMBERS * is_term)
        return text.join(expressions.fill(part, 1) for part in template.split("@"))

    if family in ("continuous", "discrete"):
        fraction = "" if name == "mode" else random.choice(_FRACTIONS)
        if "ARRAY" in fraction and name == "percentile_disc":
            kinds = [kind for kind in kinds if "array" not in kind] or ["integer"]
        order = random.choice(["", "", " DESC"])
        call = f"{name}({fraction}) WITHIN GROUP (ORDER BY {argument()}{order})"
    elif family in ("collection", "string"):
        value = argument()
        order = random.choice(["", f" ORDER BY {value}{direction(random)}"])
        delimiter = ", '; '" if family == "string" else ""
        call = f"{name}(DISTINCT {value}{delimiter}{order})"
    elif family == "first":
        value = argument()  # it also breaks ties
        call = f"{name}({value} ORDER BY {argument()}{direction(random)}, {value})"
    elif family == "count" and random.random() < 0.3:
        call = random.choice(["count(*)", "count(*)", "count(a.*)"])
    else:
        listed = ", ".join(argument() for _ in range(2 if family == "pair" else 1))
        call = f"{name}({'DISTINCT ' * is_distinct}{listed})"
    if is_finished and random.random() < 0.4:
        call += f" FILTER (WHERE {expressions.fill('unsent(<boolean>) AND <boolean>', 1)})"
    elif random.random() < 0.25:
        call += f" FILTER (WHERE {expressions.of('boolean', max(depth, 1))})"
    return f"({call})[1]" if family == "first" else call
