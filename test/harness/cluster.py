"""A coordinator database joined to shard databases by postgres_fdw."""
from collections.abc import Mapping, Sequence

from psycopg.sql import quote

from .database import Database


class Cluster:
    """Shard i is the foreign server `shard<i>`, counting from 0, with a mapping for PUBLIC.

    `options` are those of each foreign server, such as `{"extensions": "partials"}`.
    """

    def __init__(self, coordinator: Database, shards: Sequence[Database],
                 options: Mapping[str, object] = {}) -> None:
        self.coordinator = coordinator
        self.shards = list(shards)
        coordinator.execute("CREATE EXTENSION IF NOT EXISTS postgres_fdw")
        for number, shard in enumerate(shards):
            self.add_server(f"shard{number}", shard, options)

    def add_server(self, name: str, target: Database, options: Mapping[str, object] = {}) -> None:
        """Declares one more foreign server, such as a standby."""
        settings = {"host": target.server.host, "port": target.server.port, "dbname": target.name,
                    "batch_size": 1000, **options}
        listed = ", ".join(f"{key} {quote(str(value))}" for key, value in settings.items())
        self.coordinator.execute(f"""
            CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({listed});
            CREATE USER MAPPING FOR PUBLIC SERVER {name}
                OPTIONS (user 'postgres', password_required 'false')""")

    def on_shards(self, sql: str) -> None:
        for shard in self.shards:
            shard.execute(sql)

    def create_table(self, name: str, columns: str, partition_by: str,
                     bounds: Sequence[str] | None = None) -> None:
        """A partitioned table whose partition `<name>_<i>` is the table `<name>` of shard i.

        `partition_by` is like `HASH (id)`. Lists and ranges need `bounds`, one for each shard,
        like `FOR VALUES IN (1)`.
        """
        count = len(self.shards)
        bounds = bounds or [f"FOR VALUES WITH (MODULUS {count}, REMAINDER {number})"
                            for number in range(count)]
        self.on_shards(f"CREATE TABLE {name} ({columns})")
        self.coordinator.execute(f"CREATE TABLE {name} ({columns}) PARTITION BY {partition_by}")
        for number, bound in enumerate(bounds):
            self.coordinator.execute(
                f"CREATE FOREIGN TABLE {name}_{number} PARTITION OF {name} {bound} "
                f"SERVER shard{number} OPTIONS (table_name {quote(name)})")
