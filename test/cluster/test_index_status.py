"""partials_index_status(): its figures, and advice that helps when it is followed."""
import re

from indexing import assert_fully_served, compare, create_orders, rows_of, status


def advice_on(db, words, index="summary"):
    (sentence,) = [advice for advice in status(db, index).advice if words in advice]
    return sentence


def follow(db, advice):
    db.execute(re.search(r"[Rr]un (.*)\.$", advice)[1])


def test_figures(db):
    create_orders(db)
    assert status(db) == ("summary", 32, 1, 8, 5000, 24, 5000 / 24,
                          db.value("SELECT pg_relation_size('summary')"), [])
    db.execute("DELETE FROM orders WHERE id = 1")
    assert status(db)[2:4] == (28 / 32, 7)
    assert advice_on(db, "VACUUM").startswith("12% of the pages")
    db.execute("TRUNCATE orders")
    assert status(db) == ("summary", 0, None, 0, 0, 0, None, 8192, [])


def test_a_table_that_was_never_vacuumed(db):
    db.execute(f"""CREATE SCHEMA "My shop";
                   CREATE TABLE "My shop".t (id, region, amount, note) AS {rows_of(1, 1000)};
                   CREATE INDEX summary ON "My shop".t USING partials (region)""")
    index = '"My shop".summary'
    assert status(db, index).covered == 0
    follow(db, advice_on(db, "Nothing is summarized", index))
    assert status(db, index).covered == 1


def test_empty_pages_at_the_end_need_no_vacuum(db):
    create_orders(db)
    db.execute("DELETE FROM orders WHERE id > 2000")
    db.execute("VACUUM (TRUNCATE off) orders")
    assert status(db)[1:3] == (13, 1)
    assert status(db).advice == []


def test_table_options(db):
    create_orders(db, rows=16000, pages_per_range=64,
                  options="WITH (fillfactor = 10, vacuum_index_cleanup = off)")
    assert db.notices == ['summary index "summary" covers only 0% of its table']
    assert status(db).covered == 0
    follow(db, advice_on(db, "never summarizes"))
    follow(db, advice_on(db, "waits until 20%"))
    follow(db, advice_on(db, "Nothing is summarized"))
    assert status(db).advice == []
    db.execute("REINDEX INDEX summary; ALTER TABLE orders SET (autovacuum_enabled = off)")
    assert len(db.notices) == 1
    assert advice_on(db, "Autovacuum is off")


def test_a_measure_among_the_keys(db):
    create_orders(db, rows=16000, pages_per_range=64, options="WITH (fillfactor = 10)")
    db.notices.clear()
    db.execute("CREATE INDEX mistaken ON orders USING partials (region, id)")
    assert db.notices == ['summary index "mistaken" stores nothing for 100% of its table']
    assert advice_on(db, "move it to INCLUDE", "mistaken")
    db.execute("CREATE INDEX ON orders USING partials (region) INCLUDE (id)")
    assert len(db.notices) == 1


def test_a_key_that_does_not_reduce(db):
    create_orders(db)
    db.execute("CREATE INDEX fine ON orders USING partials (region, (id / 2), note)")
    db.execute("ANALYZE orders")
    assert status(db, "fine")[2:6] == (0, 0, 0, 0)
    assert "the key (id / 2)," in advice_on(db, "reduce too little", "fine")
    assert len(status(db, "fine").advice) == 1


def test_a_time_key(db):
    db.set({"timezone": "Europe/Paris"})
    db.execute("""
        CREATE TABLE t AS
        SELECT i % 2 AS n, to_timestamp(i * 100) AS placed, to_timestamp(i % 997 * 1e5) AS shipped
        FROM generate_series(1, 20000) AS i;
        CREATE INDEX summary ON t USING partials (n) INCLUDE (placed, shipped)
        WITH (pages_per_range = 8)""")
    db.execute("VACUUM ANALYZE t")
    assert advice_on(db, "spans too much of shipped")
    key = re.search(r"add the key (.*)\.$", advice_on(db, "by day of placed"))[1]
    assert key == "((placed AT TIME ZONE 'Europe/Paris')::date)"
    db.execute(f"""DROP INDEX summary;
                   CREATE INDEX summary ON t USING partials (n, {key}) INCLUDE (placed)
                   WITH (pages_per_range = 8)""")
    assert status(db).advice == []
    assert_fully_served(db, "SELECT date_trunc('day', placed), count(*) FROM t GROUP BY 1")


def test_a_new_range_size_waits_for_reindex(db):
    create_orders(db)
    db.execute("ALTER INDEX summary SET (pages_per_range = 1024)")
    db.execute("DELETE FROM orders WHERE id = 1")
    db.execute("VACUUM (INDEX_CLEANUP on) orders")
    assert status(db).ranges == 8
    assert advice_on(db, "takes effect with REINDEX INDEX summary")
    db.execute("REINDEX INDEX summary")
    assert status(db).ranges == 1
    assert_fully_served(db)


def test_cells_that_do_not_fit_in_memory(db):
    db.execute("CREATE TABLE t AS SELECT i % 5000 AS n, i AS x FROM generate_series(1, 60000) i")
    db.execute("VACUUM ANALYZE t")
    with db.settings({"maintenance_work_mem": "1MB"}):
        db.execute("""CREATE INDEX summary ON t USING partials (n) INCLUDE (x)
                      WITH (pages_per_range = 1024)""")
    report = "SELECT sum(x) FROM t WHERE n > 7"
    assert compare(db, report) == 0
    follow(db, advice_on(db, "did not fit in memory"))
    assert_fully_served(db, report)


def test_rights_and_wrong_arguments(db):
    create_orders(db, rows=10)
    db.execute("CREATE INDEX tree ON orders (id); CREATE ROLE ann LOGIN")
    for relation, code in [("'tree'", "42809"), ("'orders'", "42809"), ("0", "42704")]:
        assert db.error(f"SELECT partials_index_status({relation})").sqlstate == code
    with db.session("ann") as ann:
        assert ann.error("SELECT partials_index_status('summary')").sqlstate == "42501"
        db.execute("GRANT pg_stat_scan_tables TO ann")
        assert status(ann).rows == 10
        db.execute("REVOKE pg_stat_scan_tables FROM ann; GRANT SELECT ON orders TO ann")
        assert status(ann).rows == 10
