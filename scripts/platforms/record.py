"""Record the references' ids, spans and decoded text for check.py: python -m scripts.platforms.record FILE

It runs on the host, in the environment of the tests. JITTOK_TEST_DATA adds the families that need it.
"""

import json
import os
import sys
from pathlib import Path

from tests.support import texts as samples
from tests.support.references import TokenizersReference, without_surrogates
from tests.support.vocabularies import VOCABULARIES, reference

FROM_THE_HUB = ["embedded", "google-bert/bert-base-uncased", "google-t5/t5-small", "t5.model"]
FROM_TEST_DATA = ["cl100k_base", "mistral.json", "rwkv_world"]


def mixed_texts(has_data: bool) -> list[str]:
    """Long texts with words that recur reach the vector code of the word cache, and short ones its edges."""
    corpora = samples.CORPORA if has_data else ["code"]
    texts = [text for corpus in corpora for text in samples.sample(corpus, 10)]
    texts += [Path("benches/sample/documents.txt").read_text(encoding="utf-8")[:50_000]]
    texts += samples.random_texts(samples.EVERY_ITEM, 200)
    # The spans of tokenizers are wrong if T5's map removes the first character (docs/spans.md).
    return ["", *(f"x{without_surrogates(text)}" for text in texts)]


def expected_of(name: str, texts: list[str]) -> dict[str, object]:
    row, library = VOCABULARIES[name], reference(name)
    ids = [library.encode(text) for text in texts]
    expected = {
        "file": None if row.load else str(row.find_file()),
        "ids": ids,
        "decoded": [library.decode(own) for own in ids],
    }
    if isinstance(library, TokenizersReference):
        expected["spans"] = [library.tokenizer.encode(text).offsets for text in texts]
    return expected


if __name__ == "__main__":
    has_data = bool(os.environ.get("JITTOK_TEST_DATA"))
    texts = mixed_texts(has_data)
    families = {name: expected_of(name, texts) for name in FROM_THE_HUB + FROM_TEST_DATA * has_data}
    Path(sys.argv[1]).write_text(json.dumps({"texts": texts, "families": families}), encoding="ascii")
