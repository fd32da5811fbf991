"""What the tests of pushdown share."""
import re

from generator import Query, assert_same
from generator.aggregates import FAMILIES

REQUIRE = {"partials.pushdown": "require"}
ALWAYS = {"partials.pushdown": "always"}
ON = {"partials.pushdown": "on"}
OFF = {"partials.pushdown": "off"}
_NAMES = [name for names, _ in FAMILIES.values() for name in names]
_AGGREGATES = re.compile(rf"GROUP BY|DISTINCT ON|\b({'|'.join(_NAMES)}|summarize|summarize_pair)\(")


def sends_totals(remote_sql):
    return bool(_AGGREGATES.search(remote_sql))


def pushed(db, sql, settings={}, **options):
    """Asserts that every shard sent totals and that the answer is stock's. Returns the plan."""
    plan = assert_same(db, Query(sql, settings, **options), REQUIRE, OFF)
    assert plan.nodes("Partials") and plan.remote_sql, plan
    return plan


def attach(db, name, columns, options=""):
    """A table whose only child is on shard 0: postgres_fdw would aggregate a lone table itself."""
    db.execute(f"""
        CREATE FOREIGN TABLE {name}_0 ({columns}) SERVER shard0
            OPTIONS ({options or f"table_name '{name}'"});
        CREATE TABLE {name} (LIKE {name}_0);
        ALTER FOREIGN TABLE {name}_0 INHERIT {name}""")


def verdicts(db, sql):
    return db.rows("SELECT pushed, reason FROM partials_explain(%s) ORDER BY shard", [sql])


def refused(db, sql, settings={}):
    """Asserts that no shard takes part and that the answer is stock's. Returns the reason."""
    assert_same(db, Query(sql, settings), ON, OFF)
    with db.settings(settings):
        found = verdicts(db, sql)
    assert found and not any(is_pushed for is_pushed, _ in found), found
    return found[0][1]
