"""The search for slices of a text that fit a budget."""
