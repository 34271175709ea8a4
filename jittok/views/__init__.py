"""Views of tokenizers at work. Each holds its numbers as data, and renders as HTML or as text."""
