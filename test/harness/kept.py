"""Keeps a coordinator and shards running between commands, one set for each PostgreSQL version."""
import argparse
import os
import pickle

from . import janitor, scratch
from .cluster import Cluster
from .commands import CommandFailed, run_main
from .release import chosen_major, release
from .server import Server

DATABASE = "dev"


def _start(arguments: argparse.Namespace) -> list[Server]:
    settings = {"shared_buffers": "1GB", **dict(pair.split("=", 1) for pair in arguments.set)}
    coordinator = Server(major=arguments.pg, settings=settings)
    shards = [Server(major=arguments.pg, extension=arguments.shard_extension, settings=settings)
              for _ in range(arguments.shards)]
    Cluster(coordinator.create_database(DATABASE),
            [shard.create_database(DATABASE) for shard in shards],
            {"extensions": "partials"} if arguments.shard_extension else {})
    return [coordinator, *shards]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/cluster", description=__doc__)
    parser.add_argument("--pg", type=int, default=chosen_major(), help="PostgreSQL version")
    parser.add_argument("--shard", type=int, help="psql, dsn and log: use this shard")
    commands = parser.add_subparsers(dest="command", required=True)
    start = commands.add_parser("start", help="build, install and start")
    start.add_argument("--shards", type=int, default=0)
    start.add_argument("--shard-extension", action="store_true", help="install it on shards too")
    start.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    commands.add_parser("reinstall", help="rebuild, install and restart, keeping the data")
    commands.add_parser("psql", add_help=False, help="run psql with the remaining arguments")
    commands.add_parser("dsn", help="print the connection string")
    commands.add_parser("log", help="print the server's log")
    commands.add_parser("stop", help="stop the servers and remove their data")
    return parser


def main() -> None:
    parser = _parser()
    arguments, rest = parser.parse_known_args()
    if rest and arguments.command != "psql":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    record = release(arguments.pg).build_directory / "cluster.pickle"
    if arguments.command == "start":
        if record.exists():
            raise CommandFailed("A cluster is already running: use `scripts/cluster stop` first.")
        servers = _start(arguments)
        record.write_bytes(pickle.dumps((scratch.keep(), servers)))
        print(servers[0].dsn(DATABASE))
        return
    if not record.exists():
        raise CommandFailed("No cluster is running: use `scripts/cluster start`.")
    root, servers = pickle.loads(record.read_bytes())
    server = servers[0 if arguments.shard is None else 1 + arguments.shard]
    match arguments.command:
        case "reinstall":
            server.installation.install_extension()
            for each in servers:
                each.restart()
        case "psql":
            os.execv(server.program("psql"), ["psql", "-X", "-d", server.dsn(DATABASE), *rest])
        case "dsn":
            print(server.dsn(DATABASE))
        case "log":
            print(server.log(), end="")
        case "stop":
            record.unlink()
            janitor.sweep(root)


if __name__ == "__main__":
    run_main(main)
