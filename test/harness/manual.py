"""A pytest plug-in that runs the SQL in a Markdown page and compares the output shown there.

docs/contributing.md describes the markup. A page's blocks for one server go to one psql process,
so settings and transactions carry over from block to block, as they do for a reader.
"""
import contextlib
import difflib
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .fixtures import fresh_database, shared_server
from .server import Server

DATABASE = "shop"

_BLOCK = re.compile(r"""
    (?: ^<!--\ (?: on:\ (?P<on>\w+) | (?P<skipped>not\ run):[^\n]* )\ -->\n+ )?
    (?: ^<!--\ setup\n (?P<hidden>.*?) ^-->$
      | ^```sql\n (?P<sql>.*?) ^```$ (?: \n+```output\n (?P<output>.*?) ^```$ )? )
    """, re.MULTILINE | re.DOTALL | re.VERBOSE)
_EXAMPLE_HOST = re.compile(r"'(?:shard|replica)(\d+)\.example\.com'")
_OTHER_HOST = re.compile(r"\bhost(?:addr)?\s+'(?!/)[^']*'", re.IGNORECASE)
_END = "-- end of block --"


class PageIsWrong(Exception):
    pass


class Psql(contextlib.AbstractContextManager["Psql"]):
    def __init__(self, server: Server) -> None:
        self.process = subprocess.Popen(
            [server.program("psql"), "-Xq", "--pset=footer=off", "-d", server.dsn(DATABASE)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            encoding="utf-8")

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def run(self, sql: str) -> str:
        assert self.process.stdin and self.process.stdout
        print(f"{sql}\n;\\echo '{_END}'", file=self.process.stdin, flush=True)
        lines: list[str] = []
        for line in self.process.stdout:
            if line.rstrip() == _END:
                return "".join(lines).strip("\n") + "\n" if lines else ""
            lines.append(line.rstrip() + "\n")
        raise PageIsWrong(f"psql ended:\n{''.join(lines)}")


@dataclass
class Reader:
    """Sessions on the coordinator and on the shards that a page names."""

    coordinator: Psql
    shards: dict[str, Psql]
    sockets: dict[str, str]

    def run(self, sql: str, on: str | None) -> str:
        sql = _EXAMPLE_HOST.sub(lambda host: f"'{self.sockets[f'shard{host[1]}']}'", sql)
        if host := _OTHER_HOST.search(sql):
            raise PageIsWrong(f"{host[0]} is not one of the example hosts")
        sessions = ([self.coordinator] if on is None else
                    self.shards.values() if on == "shards" else [self.shards[on]])
        output = "".join(session.run(sql) for session in sessions)
        for name, socket in self.sockets.items():
            output = output.replace(socket, f"{name}.example.com")
        return output


@contextlib.contextmanager
def _reader(page: str) -> Iterator[Reader]:
    with contextlib.ExitStack() as stack:
        def session(server: Server, sql: str) -> Psql:
            stack.enter_context(fresh_database(server, name=DATABASE, extension=False)).execute(sql)
            return stack.enter_context(Psql(server))

        shards = {f"shard{number}": shared_server(f"shard{int(number) - 1}", True)
                  for number in sorted(set(_EXAMPLE_HOST.findall(page)))}
        installs = re.search(r"^CREATE EXTENSION partials\b", _coordinator_sql(page), re.MULTILINE)
        yield Reader(
            session(shared_server("coordinator", True),
                    "" if installs else "CREATE EXTENSION partials"),
            {name: session(server, "CREATE ROLE app LOGIN SUPERUSER")
             for name, server in shards.items()},
            {name: server.host for name, server in shards.items()})


def blocks(page: str) -> list[re.Match[str]]:
    return [block for block in _BLOCK.finditer(page) if not block["skipped"]]


def _coordinator_sql(page: str) -> str:
    return "".join(block["sql"] or block["hidden"] for block in blocks(page) if not block["on"])


def with_actual_output(page: str) -> str:
    """The page as it would be if every output block were true."""
    pieces, position = [], 0
    with _reader(page) as reader:
        for block in blocks(page):
            output = reader.run(block["sql"] or block["hidden"], block["on"])
            if block["output"] is not None:
                pieces += [page[position:block.start("output")], output]
                position = block.end("output")
            elif re.search(r"^(ERROR|FATAL):", output, re.MULTILINE):
                line = page.count("\n", 0, block.start()) + 1
                raise PageIsWrong(f"the block at line {line} failed:\n{output}")
    return "".join(pieces) + page[position:]


class Examples(pytest.Item):
    def runtest(self) -> None:
        shown = self.path.read_text()
        actual = with_actual_output(shown)
        if self.config.getoption("accept"):
            self.path.write_text(actual)
        elif actual != shown:
            raise PageIsWrong("".join(difflib.unified_diff(
                shown.splitlines(True), actual.splitlines(True), "shown", "actual")))

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        if isinstance(excinfo.value, PageIsWrong):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"the examples in {self.path.name}"


class Page(pytest.File):
    def collect(self) -> Iterator[Examples]:
        if blocks(self.path.read_text()):
            yield Examples.from_parent(self, name="examples")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--accept", action="store_true", help="rewrite the output shown in the docs")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Any:
    return Page.from_parent(parent, path=file_path) if file_path.suffix == ".md" else None
