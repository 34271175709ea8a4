"""Chunks and truncation."""
