"""Record a release's surface and pickles in a new folder: `python -m tests.releases.record NAME`."""

import contextlib
import json
import lzma
import pickle
import sys
from pathlib import Path

import jittok
from jittok.compat import tiktoken
from jittok.errors import UnknownIdError
from jittok.shards.manifest import read_manifest
from jittok.shards.opening import Shards
from tests.releases.surface import surface
from tests.support.small import byte_ranks

TESTS = Path(__file__).parents[1]
TEXT = "One fish, two fish. Red fish."


def stored_objects():
    tok, small = jittok.load(), jittok.load(TESTS / "fixtures/unigram.jittok")
    tok.encode("Hello Hello Hello")
    decoder = small.decoder()
    decoder.push(small.encode("the"))
    shards = Path("shards/version_1/raw")  # relative to TESTS, since a pickle holds the path
    return {
        "cache_info": tok.cache_info(),
        "known_tokenizer": tok,
        "other_tokenizer": small,
        "load": jittok.load,
        "train": jittok.train,
        "compare": jittok.compare,
        "method": tok.encode,
        "batch": tok.encode_batch(["Hello world", "", "!"], spans="char"),
        "chunks": tok.chunk(TEXT, 7),
        "shards": Shards(shards, read_manifest(shards), "train"),
        "known_encoding": tiktoken.get_encoding("gpt2"),
        "other_encoding": tiktoken.Encoding(
            "ab", pat_str=r"\S+|\s+", mergeable_ranks=byte_ranks(b"ab"), special_tokens={"<end>": 257}
        ),
        "error": UnknownIdError("The id 7 has no token."),
        "profile": tok.profile([TEXT]),
        "comparison": jittok.compare({"gpt2": tok}, {"en": [TEXT]}),
        "side_by_side": jittok.compare({"gpt2": tok}, TEXT),
        "shown": tok.show(TEXT),
        "explanation": small.explain(TEXT),
        "found": tok.search(" tokens"),
        "frequencies": small.frequencies([TEXT]),
        "stream_decoder": decoder,
    }


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    (folder / "pickles").mkdir(parents=True)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in surface().items())
    (folder / "surface.json").write_text(f"{{\n{lines}\n}}\n")
    with contextlib.chdir(TESTS):
        for name, value in stored_objects().items():
            (folder / f"pickles/{name}.pickle.xz").write_bytes(lzma.compress(pickle.dumps(value, 4)))
