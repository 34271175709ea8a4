"""The `train` command."""

import warnings
from pathlib import Path
from typing import Any

import click

import jittok
from jittok.cli import options
from jittok.cli.output import notice, report
from jittok.spec.pre_tokenizers import GPT2_PATTERN

_SUFFIXES = (".jittok", ".json", ".tiktoken")


def _target(context: click.Context, option: click.Parameter, target: str) -> str:
    """Checked first, so that a long run is not lost to a slip in the name."""
    if Path(target).suffix.lower() not in _SUFFIXES:
        raise click.BadParameter(f"{target!r} must end in {' or '.join(_SUFFIXES)}")
    if not Path(target).parent.is_dir():
        raise click.BadParameter(f"the folder of {target!r} does not exist")
    return target


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option(
    "-o",
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False),
    callback=_target,
    help="Where to save it: a .jittok, .json (a tokenizer.json) or .tiktoken file.",
)
@click.option("--vocab-size", metavar="N", type=int, required=True, help="Bytes and special tokens count.")
@click.option("--pattern", metavar="REGEX", help="How to split text, as for tiktoken.  [default: GPT-2's]")
@click.option(
    "--special-token", "special_tokens", metavar="TOKEN", multiple=True, help="Add one. May be repeated."
)
@options.reading
@options.running
@options.in_json
def train(paths: tuple[str, ...], out: str, pattern: str | None, in_json: bool, **given: Any) -> None:
    """Learn a byte-level BPE tokenizer from files.

    A PATH is a file, a folder, a glob or a URL. With none, or with -, read standard input.
    """
    options.check_field(paths, given)
    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = lambda message, *where: notice(" ".join(str(message).split()))
        tok = jittok.train(files=paths or "-", pattern=GPT2_PATTERN if pattern is None else pattern, **given)
    tok.save(out)
    report({"saved": out, "vocab_size": tok.vocab_size, "special_tokens": tok.special_tokens}, in_json)


COMMANDS = [train]
