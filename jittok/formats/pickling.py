"""What a pickled tokenizer holds: a known name, or else a compressed `.jittok` file.

Neither depends on the process or on where a file lay, so `datasets` can use the bytes as a fingerprint.
"""

import zlib
from dataclasses import replace

from jittok.formats import native
from jittok.formats.sources import BareFile, Loaded, read_known
from jittok.spec.models import WordLevel
from jittok.spec.tokenizer import Spec
from jittok.spec.vocabulary import Vocabulary

Packed = str | bytes | tuple[bytes, bytes, str]
"""The tuple adds the Spec and the name of a folder's bare file, where that is another tokenizer."""

_NAME = "a pickled tokenizer"


def pack(loaded: Loaded) -> Packed:
    if loaded.known:
        return loaded.name
    packed = _compressed(loaded.spec)
    bare_file = loaded.read_bare_file()
    if bare_file is None or native.fingerprint(bare_file.spec) == native.fingerprint(loaded.spec):
        return packed
    bare, file_name = bare_file
    if _model_fingerprint(bare) == _model_fingerprint(loaded.spec):  # They are nearly all of the bytes.
        bare = replace(bare, vocabulary=Vocabulary.from_mapping({}), model=WordLevel(None))
    return packed, _compressed(bare), file_name


def unpack(packed: Packed) -> Loaded:
    if isinstance(packed, str):
        return read_known(packed)
    if isinstance(packed, bytes):
        return Loaded(native.loads(zlib.decompress(packed), _NAME), "unpickled", known=False)
    loaded, bare = unpack(packed[0]), native.unpack(zlib.decompress(packed[1]), _NAME)
    if not len(bare.vocabulary.ids):
        bare = replace(bare, vocabulary=loaded.spec.vocabulary, model=loaded.spec.model)
    return loaded._replace(read_bare_file=lambda: BareFile(bare, packed[2]))


def _compressed(spec: Spec) -> bytes:
    return zlib.compress(native.dumps(spec), 1)


def _model_fingerprint(spec: Spec) -> str:
    return native.fingerprint(Spec(spec.vocabulary, spec.model))
