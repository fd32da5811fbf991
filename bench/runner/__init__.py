"""What a benchmark topic, bench/TOPIC.py, needs for its `run(bench)` function."""
from .contenders import Action, Contender, Query
from .results import Comparison
from .session import Bench

__all__ = ["Action", "Bench", "Comparison", "Contender", "Query"]
