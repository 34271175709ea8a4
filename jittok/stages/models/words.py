"""Compile the models in which a word is one token."""

import numpy as np

from jittok.kernels.models.words import WordTables
from jittok.spec.models import NORMAL, UNKNOWN, USER_DEFINED, SentencePiece, WordLevel
from jittok.spec.vocabulary import Vocabulary
from jittok.stages.models.spellings import byte_token_ids, id_or_minus_one, whole_tokens


def word_tables(vocabulary: Vocabulary, model: WordLevel | SentencePiece) -> WordTables:
    if isinstance(model, WordLevel):
        return WordTables(
            words=whole_tokens(vocabulary, True),
            splits=False,
            byte_ids=byte_token_ids(vocabulary, byte_fallback=False),
            unk_id=id_or_minus_one(model.unk_id),
        )
    return WordTables(
        words=whole_tokens(vocabulary, np.isin(model.kinds, [NORMAL, USER_DEFINED])),
        splits=True,
        byte_ids=byte_token_ids(vocabulary, model.byte_fallback),
        unk_id=int(np.argmax(model.kinds == UNKNOWN)),
    )
