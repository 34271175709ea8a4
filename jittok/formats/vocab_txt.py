"""BERT's `vocab.txt`: one WordPiece token a line, with its options in the configuration beside it."""

import io
import re
from dataclasses import replace
from pathlib import Path

from jittok.errors import FormatError, MissingFileError
from jittok.formats.checks import check
from jittok.formats.configuration import Configuration
from jittok.formats.files import decode, quoted
from jittok.spec.decoders import WordPieceDecoder
from jittok.spec.models import WordPiece
from jittok.spec.normalizers import BertNormalizer
from jittok.spec.pre_tokenizers import BertPreTokenizer
from jittok.spec.tokenizer import Slot, Spec, Template
from jittok.spec.vocabulary import Vocabulary

# The file does not say how to split text. These classes of transformers do it as BERT does.
_BERT_CLASSES = re.compile(
    r"((Conv|Distil|Mobile|Retri|Squeeze)?Bert|DPR\w+|Electra|LayoutLM|Lxmert|PreTrained)Tokenizer(Fast)?"
)
_ROLES = ("unk", "cls", "sep", "pad", "mask")


def recognises(path: Path, data: bytes) -> bool:
    return path.name.endswith("vocab.txt") or bool(re.search(rb"[\r\n\xbf]\[UNK\][ \t]*[\r\n]", b"\n" + data))


def read(data: bytes, name: str, configuration: Configuration) -> Spec:
    settings = configuration.tokenizer
    class_name = settings["tokenizer_class"]
    if not _BERT_CLASSES.fullmatch(class_name.to(str, "BertTokenizer")):
        raise class_name.unsupported(f"{quoted(class_name.value)} from vocab.txt; load tokenizer.json")
    if not settings["do_basic_tokenize"].to(bool, True):
        raise settings["do_basic_tokenize"].unsupported("BERT without its basic tokenization")
    ids_by_token = _ids_by_token(decode(data, name), name)
    named = {role: configuration.role_token(role, f"[{role.upper()}]") for role in _ROLES}
    for role in ("unk", "cls", "sep"):
        if named[role] not in ids_by_token:
            raise FormatError(
                f"{name} has no line {quoted(named[role])}, so it is truncated or is not BERT's vocabulary. "
                f"If its {role}_token has another name, give that in a tokenizer_config.json beside it."
            )
    if not settings.value:
        _check_is_uncased(ids_by_token, name)
    lowercase = settings["do_lower_case"].to(bool, True)
    normalizer = BertNormalizer(
        True,
        settings["tokenize_chinese_chars"].to(bool, True),
        settings["strip_accents"].to(bool, lowercase),
        lowercase,
    )
    cls, sep = Slot(ids_by_token[named["cls"]]), Slot(ids_by_token[named["sep"]])
    spec = Spec(
        Vocabulary.from_mapping(ids_by_token),
        WordPiece(ids_by_token[named["unk"]], "##", 100),
        normalizers=(normalizer,),
        pre_tokenizers=(BertPreTokenizer(),),
        added_tokens=configuration.added_tokens(ids_by_token, named.values()),
        template=Template(
            (cls, Slot("A"), sep), (cls, Slot("A"), sep, Slot("B", 1), replace(sep, type_id=1))
        ),
        decoders=(WordPieceDecoder("##", cleanup=True),),
        pad_id=ids_by_token.get(named["pad"]),
    )
    return check(configuration.with_roles(spec, ids_by_token), name)


def _ids_by_token(text: str, name: str) -> dict[str, int]:
    """A token's id is its line's index. One that is listed twice has the later id, as in tokenizers."""
    tokens = [line.rstrip(" \t\n") for line in io.StringIO(text.rstrip(" \t\r\n"), newline=None)]
    if not tokens[0]:
        raise FormatError(f"{name}, line 1: a blank first line would shift every id. Remove it.")
    return {token: id_ for id_, token in enumerate(tokens)}


def _check_is_uncased(ids_by_token: dict[str, int], name: str) -> None:
    """BERT lowercases by default, which with a cased vocabulary would silently give other ids."""
    for token, id_ in ids_by_token.items():
        if token.isascii() and token.isalpha() and not token.islower():
            raise MissingFileError(
                f"{name}, line {id_ + 1}: {quoted(token)} has a capital, and nothing says whether to "
                'lowercase. Put its tokenizer_config.json beside it, or one with {"do_lower_case": false}.'
            )
