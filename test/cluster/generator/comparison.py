"""Runs a query under two sets of settings and demands the same types, digits and rows."""
import math
import os

import psycopg

_FLOAT_TYPES = {700: 1e-5, 701: 1e-9}  # OID: what another order of summation may change


def seeds(count):
    """The first `count` seeds, or the range in PARTIALS_SEEDS, such as 100-199 or 7."""
    first, _, last = os.environ.get("PARTIALS_SEEDS", f"0-{count - 1}").partition("-")
    return range(int(first), int(last or first) + 1)


def _cells(result):
    return [[result.get_value(row, column) for column in range(result.nfields)]
            for row in range(result.ntuples)]


def _run(db, query, settings, explain):
    """The answer's types and rows, and the plan. The transaction takes the settings with it."""
    settings = {**query.settings, **settings}
    statement = query.sql
    with db.connection.transaction():
        if query.arguments is not None:
            settings["plan_cache_mode"] = "force_generic_plan"
            db.execute(f"DEALLOCATE ALL; PREPARE generated AS {query.sql}")
            listed = ", ".join(query.arguments)
            statement = f"EXECUTE generated({listed})" if listed else "EXECUTE generated"
        db.execute("SELECT set_config(name, value, true) "
                   "FROM unnest(%s::text[], %s::text[]) setting (name, value)",
                   [list(settings), [str(value) for value in settings.values()]])
        if query.fetch:
            statement = f"DECLARE generated CURSOR FOR {statement}"
        plan = db.explain(statement) if explain else None
        result = db.execute(statement).pgresult
        rows = _cells(result)
        while query.fetch:
            result = db.execute(f"FETCH {query.fetch} FROM generated").pgresult
            rows += _cells(result)
            if result.ntuples < query.fetch:
                break
        return [(result.ftype(n), result.fmod(n)) for n in range(result.nfields)], rows, plan


def _same_cell(ours, stock, type_oid):
    if ours == stock or ours is None or stock is None or type_oid not in _FLOAT_TYPES:
        return ours == stock
    tolerance = _FLOAT_TYPES[type_oid]
    return math.isclose(float(ours), float(stock), rel_tol=tolerance, abs_tol=100 * tolerance)


def assert_same(db, query, ours, stock):
    """Returns the plan under `ours`, for the caller to check that it is the one under test."""
    try:
        stock_types, stock_rows, _ = _run(db, query, stock, explain=False)
        types, rows, plan = _run(db, query, ours, explain=True)
    except psycopg.Error as error:
        raise AssertionError(f"{error}\n{query}") from error
    assert types == stock_types, query
    assert len(rows) == len(stock_rows), f"{len(rows)} rows, not {len(stock_rows)}\n{query}"
    if not query.ordered:
        # Keys come first and differ in every row, so inexact values never decide the order.
        for each in rows, stock_rows:
            each.sort(key=lambda row: [(cell is None, cell) for cell in row])
    for row, stock_row in zip(rows, stock_rows):
        assert all(_same_cell(cell, expected, oid)
                   for cell, expected, (oid, _) in zip(row, stock_row, types)), \
            f"{row}, not {stock_row}\n{query}"
    return plan
