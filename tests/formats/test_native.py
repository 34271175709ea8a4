"""The .jittok format, and the check that stands between a file and the kernels."""

import dataclasses
import hashlib
import json
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jittok.errors import FormatError, JittokError, MissingFileError, UnsupportedError
from jittok.formats import native, saving, sources
from jittok.spec.models import Bpe
from jittok.spec.tokenizer import AddedToken, Slot, Spec, Template
from jittok.spec.vocabulary import Vocabulary
from tests.formats.samples import MERGES, VOCAB, document, read_document, spelled_merges

FIXTURE = Path(__file__).parent.parent / "fixtures" / "version1.jittok"


def header_of(data):
    return json.loads(data[56 : 56 + struct.unpack_from("<I", data, 12)[0]])


def with_header(data, header):
    """The file with another header and a right checksum, built as docs/jittok-format.md describes."""
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    body = text + data[56 + struct.unpack_from("<I", data, 12)[0] :]
    return data[:12] + struct.pack("<IQ", len(text), 56 + len(body)) + hashlib.sha256(body).digest() + body


def test_version_1_still_loads_and_is_still_written(tmp_path):
    spec = sources.read(FIXTURE).spec
    assert spec.vocabulary.to_mapping() == VOCAB
    assert spelled_merges(spec) == list(map(list, MERGES))
    source = read_document(tmp_path, document())
    for field in ("pre_tokenizers", "added_tokens", "template", "decoders"):
        assert getattr(spec, field) == getattr(source, field)
    assert native.dumps(spec) == native.dumps(source) == FIXTURE.read_bytes()
    assert native.fingerprint(spec) == hashlib.sha256(FIXTURE.read_bytes()[56:]).hexdigest()


@pytest.mark.parametrize("merges", [None, np.empty((0, 3), np.int32)])
def test_round_trip_without_merges(merges):
    data = native.dumps(Spec(Vocabulary.from_mapping({"é": 3}), Bpe(merges), decoders=(), pad_id=np.int64(3)))
    spec = native.loads(data, "x")
    assert (spec.model.merges is None, spec.decoders, spec.pad_id) == (merges is None, (), 3)


def test_a_new_defaulted_field_keeps_the_fingerprint():
    spec = sources.read(FIXTURE).spec
    newer = dataclasses.make_dataclass("Bpe", [("extra", int, 0)], bases=(Bpe,), frozen=True, eq=False)
    assert native.fingerprint(replace(spec, model=newer(spec.model.merges))) == native.fingerprint(spec)
    data = native.dumps(replace(spec, model=newer(spec.model.merges, extra=1)))
    with pytest.raises(UnsupportedError, match="'extra'"):
        native.loads(data, "x")


def test_every_cut_and_every_changed_byte_is_noticed():
    data = FIXTURE.read_bytes()
    for index in [*range(100), *range(100, len(data), 37)]:
        with pytest.raises(FormatError, match="truncated"):
            native.loads(data[:index], "x")
        with pytest.raises(JittokError):
            native.loads(data[:index] + bytes([data[index] ^ 8]) + data[index + 1 :], "x")


@pytest.mark.parametrize(
    "change",
    [
        {"eos_id": True},
        {"eos_id": 1.0},
        {"model": None},
        {"model": {"type": "Digits"}},
        {"model": {"type": "Bpe"}},
        {"model": {"type": "Bpe", "merges": {"type": "array", "dtype": "object", "shape": [1], "start": 0}}},
        {
            "model": {
                "type": "Bpe",
                "merges": {"type": "array", "dtype": "int32", "shape": [9999], "start": 0},
            }
        },
    ],
)
def test_wrong_types_under_a_right_checksum(change):
    data = FIXTURE.read_bytes()
    assert native.loads(with_header(data, header_of(data)), "x").eos_id is None
    with pytest.raises(JittokError, match=next(iter(change))):
        native.loads(with_header(data, header_of(data) | change), "x")


def vocabulary(data, offsets, ids):
    return {"vocabulary": Vocabulary(np.frombuffer(data, np.uint8), np.array(offsets), np.array(ids))}


def merges(*rows):
    return {"model": Bpe(np.array(rows, np.int32))}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (vocabulary(b"ab", [0, 3], [0]), "do not fit"),
        (vocabulary(b"ab", [0, 3, 2], [0, 1]), "out of order"),
        (vocabulary(b"ab", [0, 1, 2], [1, 0]), "id order"),
        (vocabulary(b"ab", [0, 1, 2], [-1, 0]), "id -1"),
        (vocabulary(b"aa", [0, 1, 2], [0, 1]), "both 'a'"),
        (vocabulary(b"a\xff", [0, 1, 2], [0, 1]), "token 1 is not UTF-8"),
        (vocabulary("é".encode(), [0, 1, 2], [0, 1]), "not UTF-8"),
        (merges([0, 1]), "shape"),
        (merges([0, 1, 2]), "id 2"),
        (merges([-3, 1, 3]), "id -3"),
        (merges([0, 1, 99]), "id 99"),
        (merges([1, 0, 3]), "joins 'b' and 'a' into 'ab'"),
        (merges([0, 1, 3], [0, 1, 3]), "twice"),
        ({"added_tokens": (AddedToken("x", 4), AddedToken("x", 5))}, "twice"),
        ({"template": Template((Slot("A"), Slot("B")))}, "exactly once"),
        ({"template": Template((Slot("A", -1),))}, "type id"),
        ({"bos_id": 2}, "bos_id"),
    ],
)
def test_broken_invariant(change, message):
    spec = replace(Spec(Vocabulary.from_mapping({"a": 0, "b": 1, "ab": 3}), Bpe(None)), **change)
    with pytest.raises(FormatError, match=f"^x: .*{message}"):
        native.loads(native.dumps(spec), "x")


def test_save(tmp_path):
    spec = sources.read(FIXTURE).spec
    saving.save(spec, str(tmp_path / "x.jittok"))
    with pytest.raises(UnsupportedError, match=r"\.jittok"):
        saving.save(spec, tmp_path / "x.pickle")
    with pytest.raises(MissingFileError, match="folder"):
        saving.save(spec, tmp_path / "absent" / "x.jittok")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [FIXTURE.read_bytes()]
