"""Encode and decode a text that comes a piece at a time."""
