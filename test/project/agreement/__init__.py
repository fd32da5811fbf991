"""Finds what a coordinator lets shards compute, and where a shard's result is not its own."""
