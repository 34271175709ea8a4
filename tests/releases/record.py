"""Record a release's surface and pickles in a new folder: `python -m tests.releases.record NAME`."""

import contextlib
import json
import lzma
import pickle
import sys
from pathlib import Path

import jittok
from jittok.compat import tiktoken
from jittok.errors import ChatError, UnknownIdError
from jittok.shards.manifest import read_manifest
from jittok.shards.opening import Shards
from jittok.training_data.packing import Packed
from jittok.training_data.sources import sources_of
from jittok.training_data.windowing import Windows
from tests.releases.surface import surface
from tests.shards.chats import RECORDS, TEMPLATE
from tests.support.small import byte_ranks

TESTS = Path(__file__).parents[1]
TEXT = "One fish, two fish. Red fish."
FIRST = Path(__file__).with_name("first") / "pickles"
CHATS = [RECORDS[0]["messages"], RECORDS[2]["messages"]]
OTHER_IDS = [71, 68]
"""GPT-2's "h" and "e", which their text does not encode to."""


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


def training_objects():
    """Those of conversations, data sets and audits, which the first two releases did not have."""
    gpt2 = jittok.load()
    batch = gpt2.encode_chats(CHATS, loss="assistant", chat_template=TEMPLATE)
    tok = gpt2.resized(300).with_chat_template(TEMPLATE)  # Its pickle, and each view's, holds the vocabulary.
    return {
        "tokenizer_with_template": tok,
        "masked_batch": batch,
        "chat_error": ChatError("It has no role.", message=1, conversation=2),
        "windows": Windows(_portable("shards/version_1/raw"), 3, 2, 7, [1]),
        "packed": Packed(_portable("shards/version_2/chat"), 256, 7),
        "packed_batch": jittok.packed(batch, 256),
        "audit": gpt2.audit(),
        "shown_chat": tok.show(CHATS[0]),
        "shown_ids": tok.show(OTHER_IDS),
        "explained_ids": tok.explain(OTHER_IDS),
    }


def _portable(folder):
    """A data set's sources without this checkout's path and dates, so that they open from any TESTS."""
    return [source._replace(folder=folder, last_change=0) for source in sources_of(folder)]


def record_pickles(folder, make_objects):
    """One whose bytes are those of the first release is left out."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(TESTS):
        pickles = {f"{name}.pickle.xz": pickle.dumps(value, 4) for name, value in make_objects().items()}
    for name, data in pickles.items():
        if not (FIRST / name).exists() or lzma.decompress((FIRST / name).read_bytes()) != data:
            (folder / name).write_bytes(lzma.compress(data))


if __name__ == "__main__":
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in surface().items())
    (folder / "surface.json").write_text(f"{{\n{lines}\n}}\n")
    record_pickles(folder / "pickles", lambda: stored_objects() | training_objects())
