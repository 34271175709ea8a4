"""The command that draws a text's tokens: `show`."""

import os
import sys
from typing import Any

import click

from jittok.cli import options
from jittok.cli.output import as_json, in_terminal, write

_PAGE = """<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">
<title>Tokens</title>{}"""


@click.command()
@click.argument("path", required=False)
@click.option("--text", help="Take this text, not a file.")
@options.loading
@options.template(default=True)
@click.option("--allowed-special", metavar="TOKEN", multiple=True, help="Match this special token, or 'all'.")
@click.option("--explain", is_flag=True, help="Show each stage, and how each piece becomes its tokens.")
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(1),
    help="How much to draw.  [default: 2000 tokens, or 40 pieces with --explain]",
)
@click.option("--color/--no-color", default=None, help="Color the tokens.  [default: in a terminal]")
@click.option("--html", "in_html", is_flag=True, help="Write a web page.")
@options.in_json
def show(
    path: str | None,
    text: str | None,
    explain: bool,
    color: bool | None,
    in_html: bool,
    in_json: bool,
    **given: Any,
) -> None:
    """Draw a text with its tokens marked.

    PATH is a file of UTF-8. With none, or with -, read standard input.
    """
    if text is not None and path is not None:
        raise click.UsageError("Give --text or a PATH, not both.")
    if in_json and (in_html or explain):
        raise click.UsageError("--json lists the tokens, and goes with neither --html nor --explain.")
    source = _read(path or "-") if text is None else os.fsencode(text)
    tok = options.load(given)
    keywords = {name: value for name, value in given.items() if value is not None}
    if "all" in keywords["allowed_special"]:
        keywords["allowed_special"] = "all"
    if explain:
        explanation = tok.explain(source, **keywords)
        drawn = _PAGE.format(explanation.html()) if in_html else explanation.text()
    else:
        shown = tok.show(source, **keywords)
        if in_json:
            drawn = as_json([token._asdict() | {"bytes": token.bytes.hex()} for token in shown.tokens])
        elif in_html:
            drawn = _PAGE.format(shown.html())
        else:
            drawn = shown.text(color=_takes_color() if color is None else color)
    write(f"{drawn}\n".encode())


def _takes_color() -> bool:
    return in_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _read(path: str) -> str:
    if path == "-" and sys.stdin is None:
        raise click.ClickException("Standard input is closed. Name a file.")
    try:
        with click.open_file(path, "rb") as file:
            data: bytes = file.read()
        return data.decode("utf-8-sig")
    except FileNotFoundError:
        raise click.ClickException(f"There is no file {path!r}. For the text itself, give --text.") from None
    except UnicodeDecodeError as error:
        name = "Standard input" if path == "-" else repr(path)
        raise click.ClickException(f"{name} is not UTF-8 at byte {error.start}. Save it as UTF-8.") from None


COMMANDS = [show]
