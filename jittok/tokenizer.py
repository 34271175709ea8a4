"""The public class. Its methods check their arguments and hand the work to `pipeline`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jittok.batch import TokenBatch
from jittok.formats import pickling
from jittok.formats.saving import save
from jittok.formats.sources import Loaded
from jittok.kernels.id_lists import as_list
from jittok.pipeline import inputs, probes
from jittok.pipeline.decoder import Decoder
from jittok.pipeline.encoder import CacheInfo, Encoder
from jittok.pipeline.ids import checked_id
from jittok.pipeline.lexicon import Lexicon
from jittok.pipeline.nulls import noting_nulls, with_nulls
from jittok.pipeline.plan import Plan
from jittok.pipeline.tasks import Options, Results

if TYPE_CHECKING:  # What only some programs use is imported by its method, to keep start-up short.
    from jittok.pipeline.chunking.chunks import Chunk
    from jittok.pipeline.streams.decoding import StreamDecoder

Allowed = Literal["all"] | Collection[str]
Ids = Iterable[int] | NDArray[np.integer[Any]]
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Side = Literal["left", "right"]

_NONE_ALLOWED: tuple[str, ...] = ()


class Tokenizer:
    """Text to ids and back. Make one with `jittok.load`.

    A tokenizer never changes. Threads may share it, and it may be pickled or used after a fork.

    A text is a `str`, or `bytes` of UTF-8. `add_special_tokens` applies the tokenizer's own template, such
    as BOS. A special token in a text is plain text unless `allowed_special` names it or is `"all"`.
    `threads` defaults to all usable cores; a small input runs on the caller's thread.
    """

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._spec = loaded.spec
        plan = Plan(loaded.spec)
        self._decoder = Decoder(loaded.spec, plan.store, plan.added_spellings)
        self._lexicon = Lexicon(loaded.spec)
        self._use(Encoder(plan))
        self._short_decoders: list[Callable[[object], Any] | None] = [None, None]

    def encode(
        self, text: str | bytes, *, add_special_tokens: bool = True, allowed_special: Allowed = _NONE_ALLOWED
    ) -> list[int]:
        """
        >>> jittok.load().encode("Hello world")
        [15496, 995]
        """
        short = self._short_encoders[not add_special_tokens]
        if allowed_special is not _NONE_ALLOWED or short is None:
            allowed_special, short = self._short_encoder(add_special_tokens, allowed_special, counts=False)
        ids: list[int] | None = short(text)
        if ids is None:
            results = self._run([inputs.single_group(text)], add_special_tokens, allowed_special, None)
            ids = as_list(results.ids.used())
        return ids

    def encode_to_numpy(
        self,
        text: str | bytes,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> NDArray[np.uint32]:
        return self._run(
            [inputs.single_group(text)], add_special_tokens, allowed_special, threads
        ).ids.finish()

    def encode_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        spans: Literal["char", "byte"] | None = None,
        threads: int | None = None,
    ) -> TokenBatch:
        """With `spans`, the batch also has each token's place in its text, in characters or in bytes.

        `texts` may be a column of NumPy, pandas, polars, datasets or Arrow. A null there has no ids.

        >>> jittok.load().encode_batch(["Hello world", "!"]).tolist()
        [[15496, 995], [0]]
        """
        nulls: list[NDArray[np.int64]] = []
        groups = noting_nulls(inputs.text_groups(texts), nulls)
        batch = self._batch(groups, add_special_tokens, allowed_special, spans, threads)
        return with_nulls(batch, nulls) if nulls else batch

    def encode_buffer(
        self,
        data: Any,
        offsets: ArrayLike,
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        spans: Literal["char", "byte"] | None = None,
        threads: int | None = None,
    ) -> TokenBatch:
        """Encode the texts `data[offsets[i]:offsets[i + 1]]` of any buffer of UTF-8, where they lie.

        >>> jittok.load().encode_buffer(b"Hello world!", [0, 11, 12]).tolist()
        [[15496, 995], [0]]
        """
        groups = inputs.buffer_groups(data, offsets)
        return self._batch(groups, add_special_tokens, allowed_special, spans, threads)

    def encode_stream(
        self,
        source: IO[str] | IO[bytes] | Iterable[str] | Iterable[bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> Iterator[NDArray[np.uint32]]:
        """Encode one text from a file, or from pieces cut anywhere. The arrays, joined, equal `encode`.

        >>> np.concatenate(list(jittok.load().encode_stream(["Hel", "lo wor", "ld"]))).tolist()
        [15496, 995]
        """
        from jittok.pipeline.streams.encoding import encode_stream

        options = self._options(add_special_tokens, allowed_special)
        return encode_stream(self._encoder, source, options, threads)

    def count(
        self, text: str | bytes, *, add_special_tokens: bool = True, allowed_special: Allowed = ()
    ) -> int:
        """`len(encode(text))`, without the memory for the ids."""
        allowed_special, short = self._short_encoder(add_special_tokens, allowed_special, counts=True)
        count: int | None = short(text)
        if count is None:
            groups = [inputs.single_group(text)]
            count = self._run(groups, add_special_tokens, allowed_special, None, keeps_ids=False).id_count
        return count

    def count_batch(
        self,
        texts: Iterable[str | bytes],
        *,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> NDArray[np.int64]:
        nulls: list[NDArray[np.int64]] = []
        groups = noting_nulls(inputs.text_groups(texts), nulls)
        results = self._run(groups, add_special_tokens, allowed_special, threads, keeps_ids=False)
        counts = np.diff(results.offsets.used())
        for rows in nulls:
            counts[rows] = 0
        return counts

    def encode_files(
        self,
        paths: Paths,
        *,
        separator: str | None = None,
        field: str = "text",
        encoding: str = "utf-8",
        on_error: Literal["raise", "skip"] = "raise",
        input_format: str | None = None,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
        progress: bool = True,
    ) -> TokenBatch:
        """A row for each document in some files, folders, globs or URLs.

        A file's suffix tells its format. A text file is one document, or is cut at `separator`. In JSON
        Lines, Parquet, Arrow, CSV and TSV, each record's `field` is a document.
        """
        from jittok.corpus.encoding import encode_files
        from jittok.corpus.reading import Reading

        reading = Reading(separator, field, encoding, on_error, input_format)
        options = self._options(add_special_tokens, allowed_special)
        return encode_files(self._encoder, paths, reading, options, threads, progress)

    def count_files(
        self,
        paths: Paths,
        *,
        separator: str | None = None,
        field: str = "text",
        encoding: str = "utf-8",
        on_error: Literal["raise", "skip"] = "raise",
        input_format: str | None = None,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
        progress: bool = True,
    ) -> int:
        """`len(encode_files(paths).ids)`, in constant memory."""
        from jittok.corpus.encoding import count_files
        from jittok.corpus.reading import Reading

        reading = Reading(separator, field, encoding, on_error, input_format)
        options = self._options(add_special_tokens, allowed_special, keeps_ids=False)
        return count_files(self._encoder, paths, reading, options, threads, progress)

    def __call__(
        self,
        texts: str | bytes | Iterable[str | bytes],
        pairs: str | bytes | Iterable[str | bytes] | None = None,
        *,
        max_length: int | None = None,
        truncation: Literal["longest_first", "only_first", "only_second", "do_not_truncate"]
        | bool = "longest_first",
        truncation_side: Side = "right",
        padding: Literal["longest", "max_length", "do_not_pad"] | bool = "longest",
        padding_side: Side = "right",
        pad_to_multiple_of: int | None = None,
        pad_id: int | None = None,
        stride: int = 0,
        return_overflowing_tokens: bool | None = None,
        return_offsets_mapping: bool = False,
        return_special_tokens_mask: bool = False,
        return_word_ids: bool = False,
        return_sequence_ids: bool = False,
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
        threads: int | None = None,
    ) -> dict[str, NDArray[np.int64]]:
        """A model's `input_ids`, `attention_mask` and `token_type_ids`, with a row for each text or pair.

        Nothing is cut without `max_length`. With a `stride`, what is cut goes into further rows.

        >>> jittok.load()(["Hello world", "!"], pad_id=50256)["input_ids"].tolist()
        [[15496, 995], [0, 50256]]
        """
        from jittok.pipeline.model_inputs.arrays import Extras, model_inputs
        from jittok.pipeline.model_inputs.settings import checked_padding, checked_truncation

        pad_id = self.pad_id if pad_id is None else pad_id
        wanted = return_offsets_mapping, return_special_tokens_mask, return_word_ids, return_sequence_ids
        return model_inputs(
            self._encoder,
            [texts] if pairs is None else [texts, pairs],
            self._options(add_special_tokens, allowed_special),
            checked_truncation(max_length, truncation, truncation_side, stride, return_overflowing_tokens),
            checked_padding(padding, padding_side, pad_to_multiple_of, max_length, pad_id, self.vocab_size),
            Extras(*map(bool, wanted)),
            threads,
        )

    def split(self, text: str | bytes) -> list[str]:
        """The pieces that the model sees.

        >>> jittok.load().split("It's 2026!")
        ['It', "'s", ' 2026', '!']
        """
        return probes.split(self._encoder, inputs.single_group(text))

    def chunk(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        overlap: int = 0,
        boundary: Literal["paragraph", "sentence", "line", "word", "char"] = "sentence",
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
    ) -> "list[Chunk]":
        """Slices of the text that each encode to at most `max_tokens`, cut at the best boundary that fits.

        >>> [chunk.text for chunk in jittok.load().chunk("One fish, two fish. Red fish.", 7)]
        ['One fish, two fish.', 'Red fish.']
        """
        from jittok.pipeline.chunking.chunks import chunk

        options = self._options(add_special_tokens, allowed_special)
        return chunk(self._encoder, options, text, max_tokens, overlap, boundary)

    def truncate(
        self,
        text: str | bytes,
        max_tokens: int,
        *,
        keep: Literal["start", "end"] = "start",
        boundary: Literal["paragraph", "sentence", "line", "word", "char"] = "char",
        add_special_tokens: bool = True,
        allowed_special: Allowed = (),
    ) -> str:
        """The start or the end of the text, which encodes to at most `max_tokens`.

        >>> jittok.load().truncate("One fish, two fish.", 2)
        'One fish'
        """
        from jittok.pipeline.chunking.truncation import truncate

        options = self._options(add_special_tokens, allowed_special)
        return truncate(self._encoder, options, text, max_tokens, keep, boundary)

    def decode(self, ids: Ids, *, skip_special_tokens: bool = False, errors: str = "replace") -> str:
        """`errors` says what becomes of bytes that are not UTF-8, as in `bytes.decode`.

        >>> jittok.load().decode([15496, 995])
        'Hello world'
        """
        if errors == "replace":
            short = self._short_decoders[not skip_special_tokens] or self._short_decoder(skip_special_tokens)
            text: str | None = short(ids)
            if text is not None:
                return text
        return self._decoder.to_text(ids, skip_special_tokens, errors)

    def decode_bytes(self, ids: Ids, *, skip_special_tokens: bool = False) -> bytes:
        """The bytes of the text, with any broken UTF-8 left as it is."""
        return self._decoder.to_bytes(ids, skip_special_tokens)

    def decode_batch(
        self, rows: TokenBatch | Iterable[Ids], *, skip_special_tokens: bool = False, errors: str = "replace"
    ) -> list[str]:
        return self._decoder.to_texts(rows, skip_special_tokens, errors)

    def decoder(self, *, skip_special_tokens: bool = False) -> "StreamDecoder":
        """Decode during generation: `push` returns text once it is final, and `flush` returns the rest.

        >>> decoder = jittok.load().decoder()
        >>> decoder.push(15496), decoder.push(30325), decoder.push(222), decoder.flush()
        ('Hello', ' ', '😀', '')
        """
        from jittok.pipeline.streams.decoding import StreamDecoder

        return StreamDecoder(self._decoder, skip_special_tokens)

    @property
    def vocab_size(self) -> int:
        """The highest id plus 1. Some lower ids may have no token."""
        return self._lexicon.size

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self._spec.added_tokens if token.special}

    @property
    def bos_id(self) -> int | None:
        return self._spec.bos_id

    @property
    def eos_id(self) -> int | None:
        return self._spec.eos_id

    @property
    def pad_id(self) -> int | None:
        return self._spec.pad_id

    def token_to_id(self, token: str | bytes) -> int | None:
        """The id of a token, given its spelling or its bytes, or None."""
        return self._lexicon.token_to_id(token)

    def id_to_token(self, id: int) -> str:  # noqa: A002 (the name that tokenizers uses)
        """A token as its file spells it, and in GPT-2's byte alphabet for a rank file."""
        return self._lexicon.id_to_token(id)

    def token_bytes(self, id: int) -> bytes:  # noqa: A002
        """What a token adds in the middle of a text.

        >>> jittok.load().token_bytes(995)
        b' world'
        """
        return self._decoder.token_bytes(checked_id(id))

    def get_vocab(self) -> dict[str, int]:
        """Every spelling with its id, added tokens included."""
        return dict(self._lexicon.ids_by_token)

    def cache_info(self) -> CacheInfo:
        return self._encoder.cache_info()

    def cache_clear(self) -> None:
        """Empty the piece caches and give their memory back. Ids never depend on them."""
        self._use(Encoder(self._encoder.plan))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the tokenizer to a file, in the format that its suffix names."""
        save(self._spec, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._packed,)

    def __copy__(self) -> "Tokenizer":
        return self

    def __deepcopy__(self, memo: object) -> "Tokenizer":
        """It never changes, and a copy by way of a pickle would load and compile everything again."""
        return self

    def __repr__(self) -> str:
        return f"<Tokenizer {self._loaded.name!r} with {self.vocab_size:,} ids>"

    @cached_property
    def _packed(self) -> str | bytes:
        return pickling.pack(self._loaded)

    def _use(self, encoder: Encoder) -> None:
        self._encoder = encoder
        # With and without the template, for the default `allowed_special`: all that a short `encode` needs.
        self._short_encoders: list[Callable[[object], Any] | None] = [None, None]

    def _short_encoder(
        self, templated: bool, allowed: Allowed, counts: bool
    ) -> tuple[Allowed, Callable[[object], Any]]:
        front = self._encoder.front(allowed)
        short = self._encoder.short_encoder(front, templated, counts)
        if not (front.allowed or counts):
            self._short_encoders[not templated] = short
        return front.allowed, short

    def _short_decoder(self, skip_special_tokens: bool) -> Callable[[object], Any]:
        short = self._short_decoders[not skip_special_tokens] = self._decoder.short_decoder(
            skip_special_tokens
        )
        return short

    def _options(self, templated: bool, allowed: Allowed, keeps_ids: bool = True) -> Options:
        return Options(self._encoder.front(allowed), bool(templated), keeps_ids)

    def _batch(
        self,
        groups: Iterable[inputs.Group],
        templated: bool,
        allowed: Allowed,
        spans: str | None,
        threads: int | None,
    ) -> TokenBatch:
        if spans is None:
            return self._run(groups, templated, allowed, threads).batch()
        from jittok.pipeline.spans.batches import batch_with_spans

        return batch_with_spans(self._encoder, groups, self._options(templated, allowed), spans, threads)

    def _run(
        self,
        groups: Iterable[inputs.Group],
        templated: bool,
        allowed: Allowed,
        threads: int | None,
        keeps_ids: bool = True,
    ) -> Results:
        return self._encoder.encode(groups, self._options(templated, allowed, keeps_ids), threads)


def _unpickle(packed: str | bytes) -> Tokenizer:
    """Pickles name this function, so it must stay where it is."""
    return Tokenizer(pickling.unpack(packed))
