"""The docs are only as true as the runner of their examples is strict."""
import pytest

from harness.manual import PageIsWrong, with_actual_output

SHARDED_PAGE = """
<!-- on: shards -->
<!-- setup
CREATE TABLE t AS SELECT 7 AS x;
-->

```sql
CREATE EXTENSION postgres_fdw;
CREATE SERVER one FOREIGN DATA WRAPPER postgres_fdw
    OPTIONS (host 'shard1.example.com', dbname 'shop');
CREATE USER MAPPING FOR CURRENT_USER SERVER one OPTIONS (user 'app', password 'secret');
CREATE FOREIGN TABLE t (x int) SERVER one;
```

<!-- not run: it would spoil the next block -->
```sql
DROP FOREIGN TABLE t;
```

```sql
SELECT x FROM t;
SELECT 1 / 0;
```

```output
{}```
"""


def test_output_blocks_are_replaced_by_what_psql_prints():
    assert (with_actual_output(SHARDED_PAGE.format("stale\n"))
            == SHARDED_PAGE.format(" x\n---\n 7\n\nERROR:  division by zero\n"))


@pytest.mark.parametrize("sql, complaint", [
    ("SELECT 1 / 0;", "line 1 failed"),
    ("-- OPTIONS (host 'db.invalid')", "not one of the example hosts")])
def test_a_wrong_page_is_refused(sql, complaint):
    with pytest.raises(PageIsWrong, match=complaint):
        with_actual_output(f"```sql\n{sql}\n```\n")
