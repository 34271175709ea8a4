"""Ids to bytes and to strings."""
