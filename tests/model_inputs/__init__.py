"""Padded and truncated arrays for a model."""
