"""Histories that leave a heap table's tuples in every shape that a scan can meet."""
from psycopg.sql import quote

from .columns import COLUMNS


def _literal(random, column):
    return quote(str(random.choice(column.values)))


def _rewrite_some(db, random, table):
    """Leaves dead tuples, update chains and tuples with the table's latest columns."""
    db.execute(f"UPDATE {table} SET zone = zone WHERE id % {random.randint(2, 9)} = 0")
    db.execute(f"DELETE FROM {table} WHERE id % 50 = {random.randrange(50)}")


def _replace_column(db, random, table):
    """Drops a column and adds it again, so that older tuples lack it."""
    column = random.choice(COLUMNS)
    default = "NULL" if random.random() < 0.3 else _literal(random, column)
    db.execute(f"ALTER TABLE {table} DROP {column.name}, "
               f"ADD {column.name} {column.type} DEFAULT {default}")
    db.execute(f"UPDATE {table} SET {column.name} = {_literal(random, column)} "
               f"WHERE id % 3 = {random.randrange(3)}")


def _toast(db, random, table):
    """Makes some values long enough to be compressed or moved out of line."""
    storage = random.choice(["MAIN", "EXTERNAL", "EXTENDED"])
    db.execute(f"ALTER TABLE {table} ALTER word SET STORAGE {storage}, "
               f"ALTER blob SET STORAGE {storage}")
    db.execute(f"""UPDATE {table} SET word = repeat('pear', 1500),
                          blob = repeat('x', {random.choice([200, 5000])})::bytea
                   WHERE id % 40 = {random.randrange(40)}""")


def _abort_an_insert(db, random, table):
    with db.connection.transaction(force_rollback=True):
        db.execute(f"INSERT INTO {table} SELECT * FROM {table} LIMIT {random.randint(1, 99)}")


def _vacuum(db, random, table):
    db.execute(f"VACUUM {random.choice(['', 'FREEZE'])} {table}")


def weather(db, random, table):
    """Puts a sample table through each kind of change, in random order."""
    changes = [_rewrite_some, _toast, _abort_an_insert, _vacuum, *[_replace_column] * 4]
    for change in random.sample(changes, len(changes)):
        change(db, random, table)
    db.execute(f"ANALYZE {table}")
