"""Keep users' text from acting on a terminal."""

import re

# Controls, line separators, surrogates, direction marks and overrides, and characters with no shape. The
# joiners and tags stay, since emoji and Persian words are spelled with them.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\xa0\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202f\u2060-\u206f\ud800-\udfff"
    "\ufeff\ufff9-\ufffb\ufffe\uffff]"
)


def terminal_text(text: str) -> str:
    r"""One line that cannot move the cursor or reorder its neighbours: ESC becomes `\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
