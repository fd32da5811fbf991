"""Evaluates an expression for each combination of edge values, whether or not some fail."""
import functools

import psycopg

from .catalog import column, combinations, spelled
from .sending import declarations

ERROR = "error"
ONE_BY_ONE = """
    CREATE OR REPLACE FUNCTION pg_temp.outcomes() RETURNS text AS $body$
    DECLARE
        r record;
        outcomes text[];
    BEGIN
        FOR r IN TABLE {table} ORDER BY n LOOP
            BEGIN
                outcomes := array_append(outcomes, {shown});
            EXCEPTION WHEN OTHERS THEN
                outcomes := array_append(outcomes, '{error}');
            END;
        END LOOP;
        RETURN array_to_string(outcomes, ' ');
    END $body$ LANGUAGE plpgsql;
    SELECT pg_temp.outcomes()"""


class Evaluator:
    def __init__(self, database):
        self.database = database
        self.cases = functools.cache(self._cases)
        self.can_hold = functools.cache(self._can_hold)
        self.outcomes = functools.cache(self._outcomes)
        self.table_count = 0
        database.execute("SET plan_cache_mode = force_generic_plan")

    def _can_hold(self, type_name, value):
        """Only intervals differ in the values that they have."""
        try:
            if type_name.startswith("interval"):
                self.database.execute(f"SELECT %s::text::{spelled(type_name)}", [value])
        except psycopg.DataError:
            return False
        return True

    def _cases(self, inputs):
        """A table of the combinations that this version can hold, and its rows."""
        self.table_count += 1
        table = f"cases{self.table_count}"
        lacking = {(at, value) for at, (name, _, values) in enumerate(inputs) for value in values
                   if not self.can_hold(name, value)}
        rows = [row for row in combinations(tuple(values for _, _, values in inputs))
                if lacking.isdisjoint(enumerate(row))]
        self.database.execute(f"""
            CREATE TEMP TABLE {table}
                (n integer, {declarations((name, at) for name, at, _ in inputs)})""")
        self.database.copy_rows(table, ((n, *row) for n, row in enumerate(rows)))
        return table, rows

    def _outcomes(self, sql, inputs, zone):
        """For each combination, the result's type and bytes, which no setting changes, or ERROR."""
        table, rows = self.cases(inputs)
        shown = f"record_send(ROW({sql}))::text"
        prefix = f"SET TimeZone = '{zone}';"
        try:
            cursor = self.database.execute(
                f"{prefix} SELECT string_agg({shown}, ' ' ORDER BY n) FROM {table} r")
        except psycopg.DatabaseError:
            cursor = self.database.execute(
                prefix + ONE_BY_ONE.format(table=table, shown=shown, error=ERROR))
        while cursor.nextset():
            pass
        # The sign of a NaN is the compiler's choice, and SQL cannot see it.
        outcomes = cursor.fetchone()[0].replace("fff8000000000000", "7ff8000000000000")
        return dict(zip(rows, outcomes.split(), strict=True))


def over_two_rows(call, aggregates):
    """The aggregates as one expression, over the two rows that each case stands for."""
    count = len(call.types)
    rows = ", ".join(
        "(" + ", ".join(f"r.{column(name, at + count * row)}" for at, name in enumerate(call.types))
        + ")" for row in range(2))
    names = ", ".join(column(name, at) for at, name in enumerate(call.types))
    return f"(SELECT ROW({aggregates}) FROM (VALUES {rows}) r ({names}))"
