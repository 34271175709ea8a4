"""Conversations to ids, loss masks and counts, against transformers' `apply_chat_template`."""

from functools import cache, partial

import numpy as np
import pytest

import jittok
from benches import inputs
from benches.race import Contender, Work
from benches.settings import OPTIONS, TRL_FOLDER, capped

CONVERSATION_BYTES, CONVERSATIONS_A_ROUND = 4000, 500
TURNS = [("system", 1), *[("user", 2), ("assistant", 6)] * 3]
"""Each message's role, and its share of the text."""
TEMPLATES = {"qwen3": "qwen2_5_training.jinja", "llama3": "llama3_training.jinja"}
ROLES = {"llama3": {"bos_token": "<|begin_of_text|>"}}

pytestmark = [
    pytest.mark.usefixtures("transformers_and_trl"),
    pytest.mark.skipif(bool(OPTIONS.tokenizer), reason="each template belongs to its own tokenizer"),
]


@cache
def conversation_texts(corpus, count):
    """The UTF-8 of each one's messages. If the corpus runs out, it is cut anew at other places."""
    text = b" ".join(document for document in inputs.corpus(corpus) if b"<|" not in document)
    text *= 2 * CONVERSATION_BYTES // len(text) + 1
    shares = np.random.default_rng(0).uniform(0.5, 1.5, (count, len(TURNS))) * [share for _, share in TURNS]
    sizes = (shares * CONVERSATION_BYTES / shares.sum(1).mean()).astype(int)
    starts = (sizes.cumsum().reshape(sizes.shape) - sizes) % (len(text) - CONVERSATION_BYTES)
    return [
        [text[start:end].decode(errors="ignore").strip().encode() for start, end in zip(*row, strict=True)]
        for row in zip(starts, starts + sizes, strict=True)
    ]


def conversation(texts):
    return [{"role": role, "content": text.decode()} for (role, _), text in zip(TURNS, texts, strict=True)]


def original(name):
    import transformers

    template = (TRL_FOLDER / "trl/chat_templates" / TEMPLATES[name]).read_text(encoding="utf-8")
    path = inputs.vocabulary(name).json
    return transformers.TokenizersBackend(tokenizer_file=path, chat_template=template, **ROLES.get(name, {}))


def ours(name):
    return jittok.load(original(name))


def their_masks(tok, conversations):
    return tok.apply_chat_template(conversations, return_dict=True, return_assistant_tokens_mask=True)


@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", TEMPLATES)
def bench_chat_masks(race, name, corpus):
    """The target is 10. Each round has newly loaded tokenizers."""
    texts, reference = conversation_texts(corpus, max(capped(40) // CONVERSATION_BYTES, 1)), original(name)
    newline = reference.encode("\n", add_special_tokens=False)[0]

    def flat(found):
        """Qwen's template has the newline after a turn under the loss, which no model generates."""
        ids, mask = np.concatenate(found["input_ids"]), np.concatenate(found["assistant_masks"]).astype(bool)
        mask[1:] &= ~((ids[1:] == newline) & np.isin(ids[:-1], list(reference.added_tokens_decoder)))
        return ids, mask, list(map(len, found["input_ids"]))

    expected = flat(their_masks(reference, list(map(conversation, texts))))
    assert expected[1].any()
    field = {
        "jittok": Contender(
            partial(ours, name),
            lambda tok, conversations: tok.encode_chats(conversations, loss="assistant", threads=1),
            lambda batch: (batch.ids, batch.loss_mask, batch.lengths),
        ),
        "transformers": Contender(partial(original, name), their_masks, flat),
    }
    work = Work(
        lambda: [list(map(conversation, texts))],
        lambda found: all(map(np.array_equal, found, expected)),
        sum(len(text) for each in texts for text in each),
        len(expected[0]),
    )
    race.run(field, work)


@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", TEMPLATES)
def bench_chat_count(race, name, corpus):
    """The target is 5. No conversation comes twice."""

    def their_count(tok, messages):
        return len(tok.apply_chat_template(messages, return_dict=False))

    texts, reference = (
        conversation_texts(corpus, CONVERSATIONS_A_ROUND * (OPTIONS.rounds + 1)),
        original(name),
    )
    field = {
        "jittok": Contender(partial(ours, name), lambda tok, messages: tok.count_chat(messages)),
        "transformers": Contender(partial(original, name), their_count),
    }
    expected = [their_count(reference, conversation(each)) for each in texts]
    race.serve(field, texts, expected, conversation, CONVERSATION_BYTES)
