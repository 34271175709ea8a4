"""The tests of jittok."""
