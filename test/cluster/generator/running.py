"""A query, and the ways to run it: plainly, prepared, through a cursor, or behind a rival."""
import contextlib
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field


@dataclass
class Query:
    sql: str
    settings: dict = field(default_factory=dict)
    arguments: list | None = None  # for a prepared statement with a generic plan
    ordered: bool = False
    fetch: int | None = None  # rows at a time, through a cursor
    moves: list | None = None  # FETCH and MOVE commands, for a scrollable cursor
    rival: tuple | None = None  # a statement to reset a row, and another session's update of it
    tolerances: dict | None = None  # see rounding.py
    may_fail: bool = False  # in stock, because of the data

    def __str__(self):
        lines = [f"SET {name} = '{value}';" for name, value in self.settings.items()]
        ways = {name: getattr(self, name) for name in ("arguments", "fetch", "moves", "rival")}
        lines += [f"-- {name}: {way}" for name, way in ways.items() if way is not None]
        return "\n".join([*lines, f"{self.sql};"])


@dataclass
class Answer:
    types: list  # OID and modifier
    rows: list


def _statement(db, query, settings):
    """Readies the open transaction, which takes the settings with it when it ends."""
    settings = {**query.settings, **settings}
    statement = query.sql
    if query.arguments is not None:
        settings["plan_cache_mode"] = "force_generic_plan"
        db.execute(f"DEALLOCATE ALL; PREPARE generated AS {query.sql}")
        listed = ", ".join(query.arguments)
        statement = f"EXECUTE generated({listed})" if listed else "EXECUTE generated"
    db.execute("SELECT set_config(name, value, true) "
               "FROM unnest(%s::text[], %s::text[]) setting (name, value)",
               [list(settings), [str(value) for value in settings.values()]])
    if query.fetch or query.moves:
        return f"DECLARE generated {'SCROLL ' * bool(query.moves)}CURSOR FOR {statement}"
    return statement


def plan(db, query, settings):
    with db.connection.transaction(force_rollback=True):
        return db.explain(_statement(db, query, settings))


@contextlib.contextmanager
def _rival(db, reset, update):
    """Holds a row's lock until `db` waits for it, so that `db` must recheck the updated row."""
    with db.session() as rival, ThreadPoolExecutor(1) as thread:
        rival.execute(reset)
        rival.execute(f"BEGIN; {update}")

        def execute(statement):
            outcome = thread.submit(db.execute, statement)
            while wait([outcome], timeout=0.002).not_done and not rival.value(
                    "SELECT pg_blocking_pids(%s)", [db.connection.info.backend_pid]):
                pass
            rival.execute("COMMIT")
            return outcome.result()

        yield execute


def _results(db, query, statement):
    if query.rival:
        with _rival(db, *query.rival) as execute:
            return [execute(statement).pgresult]
    results = [db.execute(statement).pgresult]
    for move in query.moves or []:
        results.append(db.execute(f"{move} FROM generated").pgresult)
    while query.fetch and (len(results) == 1 or results[-1].ntuples == query.fetch):
        results.append(db.execute(f"FETCH {query.fetch} FROM generated").pgresult)
    return results


def answer(db, query, settings):
    with db.connection.transaction():
        results = _results(db, query, _statement(db, query, settings))
    last = results[-1]
    return Answer([(last.ftype(n), last.fmod(n)) for n in range(last.nfields)],
                  [[result.get_value(row, column) for column in range(result.nfields)]
                   for result in results for row in range(result.ntuples)])
