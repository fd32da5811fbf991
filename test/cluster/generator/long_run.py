"""Runs generated queries over clusters of mixed versions, and reports where we differ from stock.

A seed fixes a cluster and its queries, given the same --pg. To repeat one, pass --seed and the
--queries that reach its failure.
"""
import argparse
import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

from harness.commands import JOBS, CommandFailed
from harness.release import SUPPORTED_MAJORS, release
from harness.suites import listed_majors

from .comparison import NODES, StockFailed, assert_same, our_nodes
from .scenes import Scene, local_join, local_query

QUERIES_PER_SEED = 100
_OUTCOMES = (*NODES, "no node of ours", "stock raised an error", "failed")


def _next(scene, hazards, summarized, joins):
    """A query, and the setting of partials.pushdown to run it under."""
    draw = scene.random.random()
    if draw < 0.04:
        return scene.pushable.shortlist(), "require"
    if draw < 0.06:
        return scene.pushable.wrapped(scene.db.major), "require"
    if draw < 0.3:
        return scene.pushable.next(), "require"
    if 0.55 < draw <= 0.72:
        return joins.next(), "require"
    if 0.72 < draw <= 0.8:
        return local_join(scene.random, "here"), "on"
    if draw > 0.8 and summarized:
        return summarized.next(), "on"
    return local_query(scene.random, "here") if draw < 0.45 else hazards.next(), "on"


def _run_seed(seed, count, versions):
    counts, failures = Counter(), []
    with Scene(seed, versions) as scene:
        hazards = scene.add_hazards()
        summarized = scene.add_indexes() if seed % 2 == 0 else None
        joins = scene.add_dimensions()
        for number in range(1, count + 1):
            query, pushdown = _next(scene, hazards, summarized, joins)
            counts["queries"] += 1
            try:
                plan = assert_same(scene.db, query, {"partials.pushdown": pushdown})
                counts.update(our_nodes(plan) or ["no node of ours"])
            except StockFailed:
                counts["stock raised an error"] += 1
            except AssertionError as failure:
                counts["failed"] += 1
                failures.append(f"== Seed {seed}, query {number}: {scene}\n{failure}")
                if scene.db.connection.broken or "server closed the connection" in str(failure):
                    scene.recover()
                    break
    return counts, failures


def _arguments():
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument("--queries", type=int, default=20_000, help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0,
                        help=f"the first; each has {QUERIES_PER_SEED} queries")
    parser.add_argument("--pg", type=listed_majors, default=SUPPORTED_MAJORS, metavar="14,18|all",
                        help="PostgreSQL versions to mix (default: all)")
    parser.add_argument("--jobs", type=int, default=int(JOBS), help="seeds to run at a time")
    arguments = parser.parse_args()
    if arguments.queries < 1 or arguments.jobs < 1:
        parser.error("--queries and --jobs must be above zero")
    return arguments


def main():
    arguments = _arguments()
    for major in arguments.pg:
        release(major).make()
    sizes = [min(QUERIES_PER_SEED, left) for left in range(arguments.queries, 0, -QUERIES_PER_SEED)]
    seeds = range(arguments.seed, arguments.seed + len(sizes))
    totals, failed_seeds = Counter(), []
    # Each process has servers of its own, so that a crash spoils no other seed.
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as processes:
        for seed, (counts, failures) in zip(
                seeds, processes.map(_run_seed, seeds, sizes, repeat(arguments.pg))):
            totals += counts
            failed_seeds += [str(seed)] * bool(failures)
            print(*failures, f"Seed {seed}: {totals['queries']:,} queries so far, "
                  f"{totals['failed']:,} failed", sep="\n\n", flush=True)
    print(f"\n{totals['queries']:8,} queries")
    for outcome in _OUTCOMES:
        print(f"{totals[outcome]:8,} {outcome}")
    if failed_seeds:
        raise CommandFailed(f"Seeds with failures: {' '.join(failed_seeds)}")
