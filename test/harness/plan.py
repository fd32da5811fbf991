"""Questions about the output of EXPLAIN (VERBOSE, FORMAT JSON)."""
import json
from collections.abc import Iterator
from typing import Any

Node = dict[str, Any]


def _descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("Plans", []):
        yield from _descendants(child)


class Plan:
    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.root: Node = document["Plan"]

    def __repr__(self) -> str:
        return json.dumps(self.document, indent=1)

    def nodes(self, kind: str | None = None) -> list[Node]:
        """All nodes, parents first, or those of one node type or custom scan name."""
        return [node for node in _descendants(self.root)
                if kind is None or kind in (node["Node Type"], node.get("Custom Plan Provider"))]

    @property
    def remote_sql(self) -> list[str]:
        return [node["Remote SQL"] for node in self.nodes() if "Remote SQL" in node]

    @property
    def routes(self) -> dict[str, str]:
        """How each dimension meets its fact, such as `{"p": "mirrored"}`."""
        texts = [text for node in self.nodes() for text in node.get("Join Routes", [])]
        return dict(text.removesuffix(")").rsplit(" (", 1) for text in texts)

    @property
    def workers_launched(self) -> int:
        """Needs ANALYZE."""
        return sum(node.get("Workers Launched", 0) for node in self.nodes())

    @property
    def rows_from_shards(self) -> int:
        """Needs ANALYZE. Includes rows that the coordinator then filtered out."""
        return sum(round((node["Actual Rows"] + node.get("Rows Removed by Filter", 0))
                         * node["Actual Loops"])
                   for node in self.nodes() if "Remote SQL" in node)
