"""Measuring tokenizers: `compare` and `profile`. See docs/comparing.md."""
