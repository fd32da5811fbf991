"""Asks a coordinator which calls it sends to a shard, and as what SQL."""
import dataclasses
import re

from harness import Cluster

from .catalog import Call, calls, column, spelled
from .edges import SCALARS, STRINGS

SESSION_ZONES = ["America/Sao_Paulo", "UTC-9"]
VERDICT = """
    CREATE FUNCTION verdict(query text, OUT remote_sql text, OUT reason text) AS $$
    BEGIN
        SELECT CASE WHEN e.pushed THEN e.remote_sql END, e.reason INTO remote_sql, reason
        FROM partials_explain(query) e;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception
                   OR feature_not_supported THEN
        reason := 'not a valid call';
    END $$ LANGUAGE plpgsql"""
#: No constant would change these.
FINAL_REFUSALS = re.compile("not a valid call|is not known to|values of type|may depend on")
#: Arguments that are usually all constants.
USUAL_CONSTANTS = {"width_bucket": [
    {1: low, 2: high, 3: count}
    for low, high, count in [("0", "100", "100"), ("100", "0", "100"), ("-1", "1", "3"),
                             ("0", "1", "2147483647"), ("-1e308", "1e308", "10"), ("1", "1", "1"),
                             ("0", "1", "0"), ("0", "Infinity", "5"), ("-1e100", "1", "10")]]}


@dataclasses.dataclass(frozen=True)
class Sent:
    call: Call
    zone: str
    shard_sql: str


def declarations(columns):
    return ", ".join(
        f"{column(name, at)} {spelled(name)}"
        + ' COLLATE "C"' * (SCALARS.get(name.removesuffix("[]")) is STRINGS)
        for name, at in columns)


def _shape(sql):
    """What is left of shard SQL without its columns and constants."""
    return sql and re.findall(r"\w+\(|CASE|\$\d", re.sub(r"'[^']*'", "", sql))


class Coordinator:
    """Its one shard is its own database, where every query fails and names its parameters."""

    def __init__(self, database):
        self.database = database
        self.tables = {}
        self.candidates = calls(database)
        Cluster(database, [database], {"options": "-c log_parameter_max_length_on_error=-1"})
        database.execute(f"{VERDICT}; SET partials.pushdown = require")

    def _table(self, call):
        """Calls share a table if their first arguments have one type: narrow tables plan faster."""
        first = call.types[0]
        if first not in self.tables:
            name = self.tables[first] = f"t{len(self.tables)}"
            columns = {(each, at) for other in self.candidates if other.types[0] == first
                       for at, each in enumerate(other.types)}
            self.database.execute(f"""
                CREATE TABLE {name} (id integer, {declarations(columns)}) PARTITION BY LIST (id);
                CREATE FOREIGN TABLE {name}_0 PARTITION OF {name} DEFAULT SERVER shard0
                    OPTIONS (table_name '{name}_failing');
                CREATE VIEW {name}_failing AS SELECT * FROM {name} WHERE 1 / 0 = 0""")
        return self.tables[first]

    def _query(self, call):
        # COALESCE hides the call from any rewrite, and this FILTER is either sent or refused.
        output = call.sql if call.is_aggregate else \
            f"sum(interval '1 day') FILTER (WHERE COALESCE({call.sql}) IS NULL)"
        return f"SELECT {output} FROM {self._table(call)} r"

    def _verdicts(self, asked):
        queries = [self._query(call) for call in asked]
        return dict(zip(asked, self.database.rows(
            "SELECT v.* FROM unnest(%s::text[]) query, verdict(query) v", [queries])))

    def _with_constants(self, verdicts):
        """Calls with each value as a constant, where a constant is treated unlike a column."""
        trials = {call.with_constants({at: call.values(at)[0]}): (call, at)
                  for call, (_, reason) in verdicts.items()
                  if len(call.types) > 1 and not call.constants
                  and not FINAL_REFUSALS.search(reason or "")
                  for at, name in enumerate(call.types) if name in SCALARS}
        for trial, (sql, _) in self._verdicts(trials).items():
            call, at = trials[trial]
            if sql and _shape(sql) != _shape(verdicts[call][0]):
                yield from (call.with_constants({at: value}) for value in call.values(at))
        for call in verdicts:
            if len(call.types) == 4:
                yield from map(call.with_constants, USUAL_CONSTANTS.get(call.name, []))

    def _with_parameters(self, call, sql):
        context = self.database.error(self._query(call)).context or ""
        values = dict(re.findall(r"(\$\d+) = (NULL|'(?:[^']|'')*')", context))
        return values and re.sub(r"\$\d+", lambda number: values[number[0]], sql)

    def sent(self):
        verdicts = self._verdicts(self.candidates)
        verdicts |= self._verdicts(list(self._with_constants(verdicts)))
        for zone in SESSION_ZONES:
            self.database.set({"TimeZone": zone})
            for call, (statement, _) in verdicts.items():
                pattern = r"SELECT (.*) FROM \S+ r\d+" if call.is_aggregate else \
                    r"SELECT sum\(.*?\) FILTER \(WHERE \((.*) IS NULL\)\) FROM \S+ r\d+"
                # An aggregate that takes each distinct value has the shard compute nothing.
                if not statement or call.is_aggregate and "GROUP BY" in statement:
                    continue
                selected = re.fullmatch(pattern, statement, re.S)
                assert selected, (call, statement)
                sql = re.sub(r"\br\d+\.", "r.", selected[1])
                if re.search(r"\$\d", sql):
                    if sql := self._with_parameters(call, sql):
                        yield Sent(call, zone, sql)
                elif zone == SESSION_ZONES[0]:
                    yield Sent(call, zone, sql)
