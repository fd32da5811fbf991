"""What the tests of the summary index's storage share."""
import threading
import time
from collections import Counter, namedtuple

from fusing import OFF, SMALL_TABLES

PREFER_THE_INDEX = {**SMALL_TABLES, "enable_seqscan": "off"}

REPORT = """SELECT region, count(*), count(amount), sum(amount), min(amount), max(amount),
                   stddev(amount) FROM {} GROUP BY region"""

Status = namedtuple("Status", "index pages covered ranges rows cells reduction size advice")


def rows_of(first, last):
    """Rows for `create_orders`, of which a page holds 157."""
    return f"""SELECT i, 'r' || i % 3, nullif(i % 101, 0) / 4.0, 0
               FROM generate_series({first}, {last}) AS i"""


def create_orders(db, rows=5000, kind="", options="", pages_per_range=4):
    """The table `orders`, vacuumed, and its index `summary`."""
    db.execute(f"""
        CREATE {kind} TABLE orders (id integer, region text, amount numeric(8,2), note bigint)
        {options};
        INSERT INTO orders {rows_of(1, rows)};
        CREATE INDEX summary ON orders USING partials (region) INCLUDE (amount)
        WITH (pages_per_range = {pages_per_range})""")
    db.execute("VACUUM ANALYZE orders")


def status(db, index="summary"):
    return Status(*db.row("SELECT * FROM partials_index_status(%s)", [index]))


def compare(db, sql=REPORT.format("orders"), index="summary"):
    """Requires stock's answer in the same snapshot. Returns how many cells gave ours."""
    cells_read = f"SELECT pg_stat_get_xact_tuples_returned('{index}'::regclass)"
    is_outermost = db.connection.info.transaction_status == 0
    with db.connection.transaction(force_rollback=True):
        if is_outermost:
            db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        before = db.value(cells_read)
        db.set(PREFER_THE_INDEX)
        ours = db.text_rows(sql)
        cells = db.value(cells_read) - before
        db.set({**OFF, "enable_seqscan": "on"})
        assert Counter(ours) == Counter(db.text_rows(sql)), f"not stock's answer: {sql}"
    return cells


def assert_fully_served(db, sql=REPORT.format("orders"), index="summary"):
    now = status(db, index)
    assert now.covered == 1, now
    assert compare(db, sql, index) == now.cells > 0


def ranges_redone(db, command="VACUUM orders"):
    db.notices.clear()
    with db.settings({"client_min_messages": "debug1"}):
        db.execute(command)
    return sum(int(notice.split()[-1]) for notice in db.notices if "ranges redone" in notice)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Background(threading.Thread):
    """Runs a function. `finish` gives its result, or raises what it raised."""

    def __init__(self, function, *arguments):
        super().__init__(daemon=True)
        self.call = lambda: function(*arguments)
        self.result = self.error = None
        self.start()

    def run(self):
        try:
            self.result = self.call()
        except BaseException as error:
            self.error = error

    def finish(self):
        self.join(120)
        assert not self.is_alive()
        if self.error:
            raise self.error
        return self.result


class Gate:
    """Stops a build or a vacuum at one row: `gate(id)` is 0, and waits there while this is shut."""

    def __init__(self, db, row):
        self.db = db
        db.execute(f"""
            CREATE FUNCTION gate(id integer) RETURNS integer IMMUTABLE LANGUAGE plpgsql AS $$
            BEGIN
                IF id = {row} THEN
                    PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1);
                END IF;
                RETURN 0;
            END $$""")

    def stop(self, command):
        """Starts the command in a session of its own, and returns once it waits."""
        self.db.execute("SELECT pg_advisory_lock(1)")
        self.session = self.db.session()
        self.pid = self.session.connection.info.backend_pid
        self.running = Background(self.session.execute, command)
        wait_until(lambda: not self.running.is_alive() or self.db.rows(
            "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"))
        assert self.running.is_alive(), self.running.error

    def open(self):
        self.db.execute("SELECT pg_advisory_unlock(1)")
        self.running.finish()
        self.session.close()
