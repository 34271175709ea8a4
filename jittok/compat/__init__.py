"""Other libraries' interfaces, over jittok: `from jittok.compat import tiktoken`."""
