"""Encode and decode a text that comes a little at a time."""
