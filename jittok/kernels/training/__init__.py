"""Counting pieces and learning merges."""
