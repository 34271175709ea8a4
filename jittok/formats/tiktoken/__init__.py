"""Rank files: tiktoken's own, and Mistral's tekken JSON."""
