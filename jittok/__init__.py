"""jittok: an exact and fast tokenizer for language models."""
