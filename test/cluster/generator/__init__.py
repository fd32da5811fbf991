"""Seeded schemas and queries, and the comparison of their answers under two sets of settings."""
from .columns import create_sample
from .comparison import assert_same, seeds
from .layouts import LAYOUTS
from .queries import Queries, Query

__all__ = ["LAYOUTS", "Queries", "Query", "assert_same", "create_sample", "seeds"]
