"""Keep as much of a text's start or end as fits a budget of tokens."""

from jittok.chunking.search import checked_count, checked_text, run_search
from jittok.encoding.encoder import Encoder
from jittok.encoding.ids_job import Options
from jittok.errors import InvalidValueError


def truncate(
    encoder: Encoder, options: Options, text: str | bytes, max_tokens: int, keep: str, boundary: str
) -> str:
    text, budget = checked_text(text), checked_count("max_tokens", max_tokens, 1)
    if not isinstance(keep, str) or keep not in ("start", "end"):
        raise InvalidValueError(f"keep must be 'start' or 'end', not {keep!r:.40}.")
    way = 1 if keep == "start" else -1
    cuts: list[int] = []
    run_search(encoder, options, text, budget, boundary, lambda found: cuts.append(found.found[0]), way=way)
    return text[: cuts[0]] if way > 0 else text[cuts[0] :]
