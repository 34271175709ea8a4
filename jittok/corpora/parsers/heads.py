"""Look at the first bytes of a file, and refuse those that contradict the encoding that was named."""

import codecs
import re
from collections.abc import Iterable, Iterator

from jittok.corpora.reading import Reading
from jittok.corpora.sources.blocks import DamageError

HEAD_BYTES = 1 << 20
"""How much of a file may decide how it is parsed."""
_SIGN_BYTES = 32
_SIGNS = {
    rb"\xff\xfe\0\0": ("utf-32", "utf-32-le"),
    rb"\0\0\xfe\xff": ("utf-32", "utf-32-be"),
    rb"\xff\xfe": ("utf-16", "utf-16-le"),
    rb"\xfe\xff": ("utf-16", "utf-16-be"),
    rb"\xef\xbb\xbf": ("utf-8", "utf-8-sig"),
    rb"(?:[^\0]\0\0\0){3,}\Z": ("utf-32-le",),
    rb"(?:\0\0\0[^\0]){3,}\Z": ("utf-32-be",),
    rb"(?:[^\0]\0){3,}\Z": ("utf-16-le",),
    rb"(?:\0[^\0]){3,}\Z": ("utf-16-be",),
}
"""BOMs, and Latin letters among NULs, which are valid UTF-8. With each go the encodings that read it."""


def peeked(blocks: Iterable[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """The first `size` bytes, and all the blocks. Damage is met in its turn."""
    rest, held, damage, length = iter(blocks), [], None, 0
    try:
        for block in rest:
            held.append(block)
            if (length := length + len(block)) >= size:
                break
    except DamageError as error:
        damage = error

    def again() -> Iterator[bytes]:
        while held:
            yield held.pop(0)
        if damage:
            raise damage
        yield from rest

    return b"".join([block[:size] for block in held])[:size], again()


def in_named_encoding(blocks: Iterable[bytes], reading: Reading) -> Iterator[bytes]:
    head, blocks = peeked(blocks, _SIGN_BYTES)
    if other := other_encoding(head, reading):
        named = "UTF-8" if reading.is_utf8 else reading.encoding
        raise DamageError(
            f'the file is not {named}, but starts as {other.upper()} does. Pass encoding="{other}"'
        )
    yield from blocks


def other_encoding(head: bytes, reading: Reading) -> str | None:
    """Nothing is decoded by it: the file is refused, since its bytes would pass for documents."""
    head = head[:_SIGN_BYTES]
    if head.isascii() and (b"\0" not in head or "\0" in (reading.separator or "")):
        return None
    for sign, names in _SIGNS.items():
        if re.match(sign, head):
            return None if codecs.lookup(reading.encoding).name in names else names[0]
    return None
