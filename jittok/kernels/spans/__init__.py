"""Each token's place in its text."""
