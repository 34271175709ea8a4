"""Tests of reading and writing tokenizer files."""
