"""What a pickled tokenizer holds: a known name, or else a compressed `.jittok` file.

Neither depends on the process or on where a file lay, so `datasets` can use the bytes as a fingerprint.
"""

import zlib

from jittok.formats import native
from jittok.formats.sources import Loaded, read_known


def pack(loaded: Loaded) -> str | bytes:
    return loaded.name if loaded.known else zlib.compress(native.dumps(loaded.spec), 1)


def unpack(packed: str | bytes) -> Loaded:
    if isinstance(packed, str):
        return read_known(packed)
    return Loaded(native.loads(zlib.decompress(packed), "a pickled tokenizer"), "unpickled", known=False)
