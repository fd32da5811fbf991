"""Throw-away PostgreSQL servers with this checkout's build, for tests, benchmarks and the demo."""
from .cluster import Cluster
from .database import Database
from .installation import Installation, installation
from .paths import CHECKOUT
from .plan import Plan
from .server import Server

__all__ = ["CHECKOUT", "Cluster", "Database", "Installation", "Plan", "Server", "installation"]
