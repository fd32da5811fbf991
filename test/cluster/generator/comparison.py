"""Demands stock's types, digits and rows of a query, and stock's plan where we take no part."""
import contextlib
import difflib
import os
import re

import psycopg

from . import running
from .rounding import float_tolerances

STOCK = {"partials.pushdown": "off", "partials.fused_scan": "off"}
NODES = ("Partials", "Fused Scan", "Exchange", "Foreign Scan", "Direct Read", "Summary Index")

# Bad data, a domain's constraint, and postgres_fdw 14 rewinding the cursor of a newer shard.
_EXPECTED_OF_STOCK = (psycopg.DataError, psycopg.IntegrityError,
                      psycopg.errors.ObjectNotInPrerequisiteState)


class StockFailed(Exception):
    """There is no answer to compare with."""


def seeds(count):
    """The first `count` seeds, or the range in PARTIALS_SEEDS, such as 100-199 or 7."""
    first, _, last = os.environ.get("PARTIALS_SEEDS", f"0-{count - 1}").partition("-")
    return range(int(first), int(last or first) + 1)


def _aggregates_remotely(plan):
    return any(scan.get("Relations", "").startswith("Aggregate on")
               for scan in plan.nodes("Foreign Scan"))


def our_nodes(plan):
    """Those of NODES that the plan has. A Foreign Scan is ours if it sends totals to be merged."""
    found = {name for name in NODES if name != "Foreign Scan" and plan.nodes(name)}
    if found and _aggregates_remotely(plan):
        found.add("Foreign Scan")
    if any("Summary Index" in scan for scan in plan.nodes("Fused Scan")):
        found.add("Summary Index")
    return found


def _checked_plan(db, query, ours):
    # In one transaction, because estimates depend on now().
    with db.connection.transaction():
        plan = running.plan(db, query, ours)
        # `require` also insists on postgres_fdw's own aggregation of a lone table.
        is_forced = ours.get("partials.pushdown") == "require" and _aggregates_remotely(plan)
        stock_plan = plan if our_nodes(plan) or is_forced else running.plan(db, query, STOCK)
    if plan.root != stock_plan.root:
        difference = difflib.unified_diff(repr(stock_plan).splitlines(), repr(plan).splitlines(),
                                          "stock", "ours", n=1, lineterm="")
        raise AssertionError("\n".join(["the plan has no node of ours, yet is not stock's",
                                        *(line[:200] for line in list(difference)[:30])]))
    return plan


def _assert_same_answer(query, ours, stock):
    assert ours.types == stock.types, f"the types are {ours.types}, not {stock.types}"
    assert len(ours.rows) == len(stock.rows), f"{len(ours.rows)} rows, not {len(stock.rows)}"
    inexact = float_tolerances(query, [oid for oid, _ in stock.types])
    if not query.ordered:
        exact_first = sorted(range(len(stock.types)), key=lambda column: column in inexact)
        for rows in ours.rows, stock.rows:
            rows.sort(key=lambda row: [(row[n] is None, row[n]) for n in exact_first])
    for row, stock_row in zip(ours.rows, stock.rows):
        for column, (cell, expected) in enumerate(zip(row, stock_row)):
            assert cell == expected or (
                column in inexact and cell and expected and inexact[column].allows(cell, expected)
            ), f"column {column} is {cell!r:.200}, not {expected!r:.200}, in {row!r:.500}"


def _is_misspelt_by_postgres_fdw(error):
    remote_sql = (error.diag.context or "").partition("remote SQL command: ")[2]
    # From 17 it can ask a shard for a column of the table inside its own EXISTS.
    if isinstance(error, psycopg.errors.UndefinedTable):
        return "WHERE EXISTS (SELECT NULL FROM" in remote_sql
    # It writes the dates of a select list in the session's DateStyle.
    return isinstance(error, psycopg.errors.DatetimeFieldOverflow) and bool(
        re.search(r"\d\d[./]\d\d[./]\d{4}", remote_sql))


def _stock_answer(db, query, ours, stock):
    try:
        return running.answer(db, query, stock)
    except psycopg.Error as error:
        if _is_misspelt_by_postgres_fdw(error) or (
                query.may_fail and isinstance(error, _EXPECTED_OF_STOCK)):
            with contextlib.suppress(*_EXPECTED_OF_STOCK):  # planning evaluates constants
                _checked_plan(db, query, ours)
            raise StockFailed(error) from error
        raise AssertionError(f"in stock: {error}") from error


def assert_same(db, query, ours, stock=STOCK):
    """Returns the plan under `ours`, for the caller to check that it is the one under test."""
    try:
        expected = _stock_answer(db, query, ours, stock)
        _assert_same_answer(query, running.answer(db, query, ours), expected)
        return _checked_plan(db, query, ours)
    except (AssertionError, psycopg.Error) as error:
        raise AssertionError(f"{error}\n-- under {ours}\n{query}") from error
