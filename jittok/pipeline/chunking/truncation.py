"""Keep as much of a text's start or end as fits a budget of tokens."""

from jittok.errors import InvalidValueError
from jittok.pipeline.chunking.search import checked_count, checked_text, run_search
from jittok.pipeline.encoder import Encoder
from jittok.pipeline.tasks import Options


def truncate(
    encoder: Encoder, options: Options, text: str | bytes, max_tokens: int, keep: str, boundary: str
) -> str:
    text, budget = checked_text(text), checked_count("max_tokens", max_tokens, 1)
    if not isinstance(keep, str) or keep not in ("start", "end"):
        raise InvalidValueError(f"keep must be 'start' or 'end', not {keep!r:.40}.")
    way = 1 if keep == "start" else -1
    [cut] = [search.found[0] for search in run_search(encoder, options, text, budget, boundary, way=way)]
    return text[:cut] if way > 0 else text[cut:]
