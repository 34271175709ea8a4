"""jittok: an exact and fast tokenizer for language models.

>>> tok = jittok.load()
>>> tok.decode(tok.encode("Hello world"))
'Hello world'
"""

from jittok.batch import TokenBatch
from jittok.errors import JittokError
from jittok.loading import load
from jittok.tokenizer import Tokenizer

__all__ = ["JittokError", "TokenBatch", "Tokenizer", "load"]
__version__ = "0.1.0"
