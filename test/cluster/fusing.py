"""What the fused scan's tests share."""
from collections import Counter

ON = {"partials.fused_scan": "on"}
OFF = {"partials.fused_scan": "off"}

#: Makes the fused scan worth its start on a table of a thousand rows.
SMALL_TABLES = {"cpu_tuple_cost": 1}


def scans(db, sql, analyze=False):
    return db.explain(sql, analyze=analyze).nodes("Fused Scan")


def fused_rows(db, sql):
    assert scans(db, sql), f"not fused:\n{db.explain_text(sql)}"
    return db.text_rows(sql)


def assert_as_stock(db, sql):
    """The query is fused and prints what stock prints. Returns the rows."""
    rows = fused_rows(db, sql)
    with db.settings(OFF):
        assert Counter(rows) == Counter(db.text_rows(sql)), sql
    return rows


def claim_few_values(db, table, *columns):
    """Misleads the planner, so that it fuses whatever the number of groups, and sticks to it."""
    db.set({"partials.fallback": "off"})
    for column in columns:
        db.execute(f"ALTER TABLE {table} ALTER {column} SET (n_distinct = 3)")
    db.execute(f"ANALYZE {table}")
