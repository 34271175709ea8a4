"""Training shards."""
