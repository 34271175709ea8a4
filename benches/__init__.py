"""Benchmarks of jittok against other tokenizers: start them with `benches/run`."""
