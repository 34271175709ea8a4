"""The word cache."""
