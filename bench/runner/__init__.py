"""What a benchmark topic, bench/TOPIC.py, needs for its `run(bench)` function."""
from .contenders import STOCK, Action, Contender, Query
from .noise import against_itself
from .results import Comparison
from .session import Bench

__all__ = ["STOCK", "Action", "Bench", "Comparison", "Contender", "Query", "against_itself"]
