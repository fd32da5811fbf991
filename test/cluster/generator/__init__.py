"""Seeded schemas and queries, and the comparison of their answers and plans with stock's."""
from .columns import create_sample
from .comparison import STOCK, assert_same, seeds
from .queries import Queries
from .running import Query

__all__ = ["STOCK", "Queries", "Query", "assert_same", "create_sample", "seeds"]
