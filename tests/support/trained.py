"""Small tokenizers trained by the references, from seeded random mixes of components and options."""

import functools
import io
import json
import random
from pathlib import Path

import jittok
from tests.support.texts import EVERY_ITEM

_SAMPLE = Path(__file__).parents[2] / "benches" / "sample" / "documents.txt"
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
ADDED = ["<s>", "</s>", "[X]", "the", "Ab", " a", "é", "  ", "ing ", "1.", "ﬁ"]


@functools.cache
def lines():
    text = _SAMPLE.read_text(encoding="utf-8").replace("<|endoftext|>", "\n")
    return [line[:200] for line in text.splitlines() if line.strip()]


def texts_for(seed, count):
    """Pieces of the training text mixed with awkward characters and the added tokens."""
    rng = random.Random(seed)
    words = [word for line in rng.sample(lines(), 12) for word in line.split(" ")]
    mixed = [
        *words,
        *EVERY_ITEM,
        *ADDED,
        *[" "] * 150,
        "e\u0301",
        "\u1112\u1161\u11ab",
        "##",
        "</w>",
        "<unk>",
    ]
    awkward = ["".join(rng.choices(mixed, k=rng.randint(0, 14))) for _ in range(count)]
    return awkward + rng.sample(lines(), count // 4)


def tokenizers_file(seed, folder):
    from tokenizers import AddedToken, Tokenizer, decoders, normalizers, pre_tokenizers

    rng = random.Random(seed)
    model, trainer = _model_and_trainer(rng)
    tokenizer = Tokenizer(model)
    if chosen := rng.sample(_normalizers(rng), rng.choice([0, 1, 1, 2, 3])):
        tokenizer.normalizer = normalizers.Sequence(chosen)
    if chosen := rng.sample(_pre_tokenizers(rng), rng.choice([0, 1, 1, 2, 3])):
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(chosen)
    if chosen := rng.sample(_decoders(rng), rng.choice([0, 1, 1, 2, 3])):
        tokenizer.decoder = decoders.Sequence(chosen)
    tokenizer.train_from_iterator(rng.sample(lines(), 40), trainer)

    layout = json.loads(tokenizer.to_str())
    if layout["model"]["type"] in ("BPE", "Unigram") and _coin(rng):
        _add_byte_fallback(layout["model"])
    tokenizer = Tokenizer.from_str(json.dumps(layout))
    for content in rng.sample(ADDED, rng.choice([0, 0, 1, 3])):
        flags = {
            name: rng.random() < 0.3 for name in ("lstrip", "rstrip", "single_word", "normalized", "special")
        }
        tokenizer.add_tokens([AddedToken(content, **flags)])
    tokenizer.post_processor = rng.choice(_post_processors(rng, tokenizer.token_to_id("<unk>")))
    path = folder / f"{seed}.json"
    tokenizer.save(str(path))
    return path


def is_refused(path):
    """Whether the mix is one that the manual lists as refused. Any other error passes through."""
    try:
        jittok.load(path)
    except jittok.JittokError as error:
        if not any(cause in str(error) for cause in ('prepend_scheme "first"', "normalizer leaves nothing")):
            raise
        return True
    return False


def sentencepiece_file(seed, folder):
    import sentencepiece

    rng = random.Random(seed)
    model = io.BytesIO()
    model_type = rng.choice(["unigram", "unigram", "bpe", "bpe", "bpe", "char", "word"])
    byte_fallback = _coin(rng)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(rng.sample(lines(), 40)),
        model_writer=model,
        model_type=model_type,
        vocab_size=900 + 256 * byte_fallback,
        hard_vocab_limit=False,
        character_coverage=rng.choice([0.98, 1.0]),
        normalization_rule_name=rng.choice(["identity", "identity", "nmt_nfkc", "nfkc", "nmt_nfkc_cf"]),
        user_defined_symbols=rng.sample(["the", "Ab", "é", "1.", "ﬁ", "▁▁"], rng.choice([0, 0, 2])),
        byte_fallback=byte_fallback,
        add_dummy_prefix=_coin(rng),
        remove_extra_whitespaces=_coin(rng),
        treat_whitespace_as_suffix=rng.random() < 0.2,
        split_by_whitespace=rng.random() < 0.8,
        split_by_unicode_script=_coin(rng),
        split_digits=_coin(rng),
        allow_whitespace_only_pieces=_coin(rng),
        num_threads=1,
        minloglevel=2,
    )
    path = folder / f"{seed}.model"
    path.write_bytes(model.getvalue())
    return path


def _coin(rng):
    return rng.random() < 0.5


def _model_and_trainer(rng):
    from tokenizers import models, trainers

    common = {"vocab_size": 700, "special_tokens": ["<unk>"], "show_progress": False}
    kind = rng.choice(["bpe", "bpe", "bpe", "wordpiece", "unigram", "wordlevel"])
    if kind == "wordpiece":
        prefix = {"continuing_subword_prefix": rng.choice(["##", "@", ""])}
        model = models.WordPiece(unk_token="<unk>", max_input_chars_per_word=rng.choice([6, 100]), **prefix)
        return model, trainers.WordPieceTrainer(**common, **prefix)
    if kind == "unigram":
        return models.Unigram(), trainers.UnigramTrainer(**common | {"vocab_size": 1200}, unk_token="<unk>")
    if kind == "wordlevel":
        return models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**common)
    both = {"continuing_subword_prefix": "##", "end_of_word_suffix": "</w>"}
    affixes = {name: affix for name, affix in both.items() if rng.random() < 0.25}
    unknown = {"unk_token": "<unk>", "fuse_unk": _coin(rng)} if rng.random() < 0.7 else {}
    model = models.BPE(ignore_merges=rng.random() < 0.3, **affixes, **unknown)
    return model, trainers.BpeTrainer(**common, **affixes)


def _add_byte_fallback(model):
    model["byte_fallback"] = True
    for byte in range(256):
        if model["type"] == "BPE":
            model["vocab"][f"<0x{byte:02X}>"] = len(model["vocab"])
        else:
            model["vocab"].append([f"<0x{byte:02X}>", 0.0])


def _normalizers(rng):
    from tokenizers import Regex, normalizers

    return [
        rng.choice([normalizers.NFC, normalizers.NFD, normalizers.NFKC, normalizers.NFKD])(),
        normalizers.Lowercase(),
        normalizers.Strip(_coin(rng), _coin(rng)),
        normalizers.StripAccents(),
        normalizers.Replace(
            rng.choice([" ", "th", "e ", Regex(r"\s+"), Regex(r"\d")]), rng.choice(["▁", "", " x"])
        ),
        normalizers.Prepend(rng.choice(["▁", " ", "A b"])),
        normalizers.BertNormalizer(_coin(rng), _coin(rng), rng.choice([None, True, False]), _coin(rng)),
        normalizers.Nmt(),
        normalizers.ByteLevel(),
    ]


def _pre_tokenizers(rng):
    from tokenizers import Regex, pre_tokenizers

    pattern = rng.choice([" ", "e", Regex(r"\s+"), Regex(r" ?\w+"), Regex(r"\p{L}{1,3}|\d")])
    return [
        pre_tokenizers.ByteLevel(add_prefix_space=_coin(rng), use_regex=_coin(rng)),
        pre_tokenizers.Split(pattern, rng.choice(BEHAVIORS), _coin(rng)),
        pre_tokenizers.Metaspace(prepend_scheme=rng.choice(["always", "first", "never"]), split=_coin(rng)),
        pre_tokenizers.Whitespace(),
        pre_tokenizers.WhitespaceSplit(),
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.Punctuation(rng.choice(BEHAVIORS)),
        pre_tokenizers.Digits(_coin(rng)),
        pre_tokenizers.CharDelimiterSplit(rng.choice(" e,")),
        pre_tokenizers.UnicodeScripts(),
        pre_tokenizers.FixedLength(rng.choice([1, 3, 8])),
    ]


def _decoders(rng):
    from tokenizers import decoders

    return [
        decoders.ByteLevel(),
        decoders.WordPiece(cleanup=_coin(rng)),
        decoders.Metaspace(prepend_scheme=rng.choice(["always", "never"])),
        decoders.BPEDecoder(),
        decoders.CTC(pad_token="<unk>", word_delimiter_token="e", cleanup=_coin(rng)),
        decoders.Replace("▁", " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    ]


def _post_processors(rng, token_id):
    from tokenizers import processors

    token = ("<unk>", token_id)
    template = processors.TemplateProcessing("$A <unk>", "<unk> $B:1 <unk>:1 $A", [token])
    byte_level = processors.ByteLevel(add_prefix_space=_coin(rng), trim_offsets=_coin(rng))
    return [
        None,
        template,
        byte_level,
        processors.Sequence([byte_level, template]),
        processors.BertProcessing(token, token),
        processors.RobertaProcessing(token, token, _coin(rng), _coin(rng)),
    ]
