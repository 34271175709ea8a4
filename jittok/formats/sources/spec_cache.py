"""The Specs of large files, kept on disk as `.jittok` so that a later process does not parse them again."""

from collections.abc import Callable, Iterable

from jittok.formats import native
from jittok.spec.tokenizer import Spec
from jittok.storage import DiskCache, digest, package_digest

FEWEST_BYTES = 1 << 17
"""A smaller file parses in about the time that it takes to look for its entry."""
CACHE = DiskCache("specs", most_entries=32)

Reading = tuple[Spec, str | None]
"""A Spec, and the name of its encoding if it is a known rank file."""


def get(inputs: Iterable[bytes], read: Callable[[], Reading]) -> Reading:
    """What `read` returns, which must depend on nothing but `inputs` and jittok's own code."""
    name = digest([package_digest("formats", "spec"), *inputs]).hex()[:40]
    if stored := CACHE.read(name):
        start = 1 + stored[0]
        return native.unpack(bytes(stored[start:]), name), str(stored[1:start], "utf-8") or None
    spec, encoding_name = read()
    label = (encoding_name or "").encode()
    CACHE.write(name, bytes([len(label)]), label, native.dumps(spec))
    return spec, encoding_name
