"""Live objects load, and what `save` writes gives the same ids in the reference."""

import json
import random
from types import SimpleNamespace

import pytest
import sentencepiece
import tiktoken
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from jittok.errors import InvalidValueError, UnsupportedError
from jittok.formats import saving, sources
from jittok.formats.sentencepiece.model_file import model_class
from jittok.formats.tiktoken import known_ranks
from jittok.formats.tokenizer_json import oniguruma
from jittok.spec.pre_tokenizers import Pattern
from tests.formats import families
from tests.formats.samples import PATTERN, RANKS, VOCAB, document, fingerprint, rank_bytes, roles, write_json
from tests.support import vocabularies
from tests.support.data import data_file
from tests.support.references import read_ranks

BYTES = [bytes([byte]) for byte in range(256)]


def texts(parts=(*"  \n\n\t'sSſ1234aeo.,/é²猫\u200d🙂▁", "the", " The", "   ", " jeho", "\r\n"), count=300):
    generator = random.Random(0)
    return [
        " " * 40 + "x",
        *("".join(generator.choices(parts, k=generator.randrange(30))) for _ in range(count)),
    ]


def encoding(tokens=RANKS, pattern=PATTERN, special_tokens=None):
    ranks = {token: rank for rank, token in enumerate(tokens)}
    return tiktoken.Encoding(
        "small", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special_tokens or {}
    )


def save(source, path):
    saving.save(sources.read(source).spec, path)
    return path


def as_json(source, folder):
    loaded = Tokenizer.from_file(str(save(source, folder / "saved.json")))
    return lambda text: loaded.encode(text).ids


def test_live_objects(tmp_path):
    (tmp_path / "ranks").write_bytes(rank_bytes())
    specials = {"<|endoftext|>": 300}
    assert fingerprint(encoding(special_tokens=specials)) == fingerprint(
        tmp_path / "ranks", pattern=PATTERN, special_tokens=specials
    )
    live = Tokenizer.from_str(json.dumps(document()))
    assert fingerprint(live) == fingerprint(write_json(tmp_path, document()))
    wrapper = SimpleNamespace(backend_tokenizer=live, bos_token_id=3, eos_token_id=4, pad_token_id=None)
    assert roles(sources.read(wrapper).spec) == (3, 4, None)
    with pytest.raises(InvalidValueError, match="rank files"):
        sources.read(live, pattern=PATTERN)
    live.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(object())
    with pytest.raises(UnsupportedError, match="Custom"):
        sources.read(live)


def test_every_component_is_written_as_tokenizers_writes_it(tmp_path):
    n, p, d = normalizers, pre_tokenizers, decoders
    path, _ = families.sentencepiece_unigram(tmp_path)
    charsmap = sources.read(path).spec.normalizers[0].charsmap.tobytes()
    built = Tokenizer.from_str(json.dumps(document()))
    built.normalizer = n.Sequence(
        [
            *(
                n.NFC(),
                n.NFD(),
                n.NFKC(),
                n.NFKD(),
                n.Lowercase(),
                n.Strip(False, True),
                n.StripAccents(),
                n.Nmt(),
            ),
            *(
                n.Replace("a", "b"),
                n.Replace(Regex("a+"), ""),
                n.Prepend("_"),
                n.ByteLevel(),
                n.Precompiled(charsmap),
            ),
            n.BertNormalizer(True, False, False, True),
        ]
    )
    built.pre_tokenizer = p.Sequence(
        [
            *(p.ByteLevel(), p.Split(Regex("a"), "merged_with_next", True), p.Metaspace("_", "first", False)),
            *(
                p.Whitespace(),
                p.WhitespaceSplit(),
                p.BertPreTokenizer(),
                p.Punctuation("contiguous"),
                p.Digits(True),
            ),
            *(p.CharDelimiterSplit("x"), p.UnicodeScripts(), p.FixedLength(3)),
        ]
    )
    built.decoder = d.Sequence(
        [
            *(d.ByteLevel(), d.WordPiece("@", False), d.Metaspace("_", "never"), d.BPEDecoder("$"), d.CTC()),
            *(d.Replace("a", "b"), d.ByteFallback(), d.Fuse(), d.Strip("x", 1, 2)),
        ]
    )
    again = Tokenizer.from_file(str(save(built, tmp_path / "saved.json")))
    assert json.loads(again.to_str()) == json.loads(built.to_str())


@pytest.mark.parametrize(
    "name", sorted(families.FAMILIES.keys() - {"sentencepiece_unigram", "rwkv_txt", "rwkv_json"})
)
def test_family_to_tokenizer_json(tmp_path, name):
    path, encode = families.FAMILIES[name](tmp_path)
    assert list(map(as_json(path, tmp_path), texts())) == list(map(encode, texts()))


@pytest.mark.parametrize(
    ("name", "suffix", "message"),
    [
        ("sentencepiece_unigram", "json", "unigram"),
        ("rwkv_txt", "json", "LongestMatch"),
        ("vocab_txt", "tiktoken", "WordPiece"),
        ("character_bpe", "tiktoken", "prefix"),
    ],
)
def test_refusal_names_the_feature_and_writes_nothing(tmp_path, name, suffix, message):
    path, _ = families.FAMILIES[name](tmp_path)
    with pytest.raises(UnsupportedError, match=f"saved.{suffix}'.*{message}"):
        save(path, tmp_path / f"saved.{suffix}")
    assert not list(tmp_path.glob("saved*"))


def test_model_with_user_defined_pieces(tmp_path):
    options = {
        "model_type": "bpe",
        "vocab_size": 40,
        "remove_extra_whitespaces": False,
        "user_defined_symbols": ["he", "▁▁"],
    }
    path, encode = families.train_sentencepiece(tmp_path, add_dummy_prefix=False, **options)
    assert list(map(as_json(path, tmp_path), texts())) == list(map(encode, texts()))
    with pytest.raises(UnsupportedError, match="user-defined piece 'he'"):
        as_json(families.train_sentencepiece(tmp_path, **options)[0], tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        *(
            known_ranks.R50K_PATTERN,
            known_ranks.CL100K_PATTERN,
            known_ranks.O200K_PATTERN,
            known_ranks.KIMI_PATTERN,
        ),
        *(r"\w+|\s+$|[[:alpha:]]", r"^\s|\bt\w{2}?|(?s:.)", r"(?m)\d{1,2}+$|(?i)ss|\pL+?"),
    ],
)
def test_rewritten_pattern_splits_alike(source):
    splitter = pre_tokenizers.Split(Regex(oniguruma.source_of(Pattern(source, "tiktoken"))), "removed", True)
    for text in texts(count=40):
        # With every substring as a token, tiktoken's tokens are its pieces.
        spans = {text[start:end].encode() for end in range(len(text) + 1) for start in range(end)}
        whole = encoding([*BYTES, *sorted(spans - set(BYTES))], source)
        expected = [token.decode() for token in whole.decode_tokens_bytes(whole.encode(text))]
        assert [piece for piece, _ in splitter.pre_tokenize_str(text)] == expected


@pytest.mark.parametrize(
    ("tied", "converts"),
    [
        (["aa", "aaa", "aaaa"], True),
        (["aa", "aaa", "aaaaa"], True),
        (["aa", "aaaa"], True),
        (["at", "ta"], False),
    ],
)
def test_tied_scores(tmp_path, tied, converts):
    path, _ = families.train_sentencepiece(tmp_path, model_type="char", remove_extra_whitespaces=False)
    file = model_class().FromString(path.read_bytes())
    file.trainer_spec.model_type = 2
    for piece in tied:
        file.pieces.add(piece=piece.encode(), score=-1e9)
    path.write_bytes(file.SerializeToString())
    if converts:
        samples = texts("aaaaaaat")
        assert list(map(as_json(path, tmp_path), samples)) == sentencepiece.SentencePieceProcessor(
            str(path)
        ).encode(samples)
    else:
        with pytest.raises(UnsupportedError, match="same score"):
            as_json(path, tmp_path)


def test_special_tokens_keep_their_ids(tmp_path):
    original = encoding(pattern=known_ranks.CL100K_PATTERN, special_tokens={"<|b|>": 900, "<|a|>": 300})
    text = "a<|b|> the<|a|>"
    assert as_json(original, tmp_path)(text) == original.encode(text, allowed_special="all")
    with pytest.raises(UnsupportedError, match="ordinary text"):
        as_json(encoding([*RANKS, b"xyz"], special_tokens={"<|a|>": 300}), tmp_path)
    with pytest.raises(UnsupportedError, match="shares id 300"):
        as_json(encoding(special_tokens={"<|a|>": 300, "<|b|>": 300}), tmp_path)


def test_random_ranks_and_merges_convert_exactly_or_are_refused(tmp_path):
    generator, samples, outcomes = random.Random(0), texts("aab", 100), set()
    for _ in range(60):
        tokens, merges = ["a", "b"], []
        while len(merges) < 5:
            if "".join(pair := tuple(generator.choices(tokens, k=2))) not in tokens:
                tokens.append("".join(pair))
                merges.append(pair)
        if generator.random() < 0.3:
            generator.shuffle(merges)
        shuffled = encoding([*BYTES, *generator.sample([token.encode() for token in tokens[2:]], 5)])
        assert list(map(as_json(shuffled, tmp_path), samples)) == list(map(shuffled.encode, samples))

        vocab = {token: token_id for token_id, token in enumerate([*list(VOCAB)[:256], *tokens[2:]])}
        built = Tokenizer(models.BPE(vocab, merges, ignore_merges=generator.random() < 0.5))
        built.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        try:
            ranks = read_ranks(save(built, tmp_path / "saved.tiktoken"))
        except UnsupportedError:
            outcomes.add("refused")
            continue
        outcomes.add("saved")
        loaded = encoding(ranks, known_ranks.R50K_PATTERN)
        assert [loaded.encode(text) for text in samples + tokens] == [
            built.encode(text).ids for text in samples + tokens
        ]
    assert outcomes == {"saved", "refused"}


@pytest.mark.parametrize(
    ("source", "published"),
    [
        ("gpt2", "r50k_base/r50k_base.tiktoken"),
        pytest.param("llama3/tokenizer.json", "llama3/tokenizer.model", marks=pytest.mark.slow),
    ],
)
def test_published_rank_file_is_reproduced(tmp_path, source, published):
    saved = save(source if source == "gpt2" else data_file(f"vocab/{source}"), tmp_path / "x.tiktoken")
    assert saved.read_bytes() == data_file(f"vocab/{published}").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["p50k_base", "cl100k_base", "o200k_base", "llama3", "llama4", "kimi_k2"])
def test_published_ranks_to_tokenizer_json(tmp_path, name):
    encode = as_json(vocabularies.VOCABULARIES[name].find_file(), tmp_path)
    reference = vocabularies.reference(name)
    assert list(map(encode, texts())) == list(map(reference.encode, texts()))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["llama2", "mistral", "gemma"])
def test_published_model_to_tokenizer_json(tmp_path, name):
    path = data_file(f"vocab/{name}/tokenizer.model")
    assert list(map(as_json(path, tmp_path), texts())) == sentencepiece.SentencePieceProcessor(
        str(path)
    ).encode(texts())
