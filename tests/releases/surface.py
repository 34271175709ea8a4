"""The public surface as plain data: every name that a program can reach, with its parameters."""

import inspect
import tempfile

import click

import jittok
import jittok.errors
from jittok.cli import program
from jittok.compat import tiktoken

_OPERATORS = {"__call__", "__getitem__", "__iter__", "__len__"}


def public_objects():
    """Modules, and one object of each class that they or their methods hand out."""
    tok, text = jittok.load(), "Hello world"
    shown, explanation, profile = tok.show(text), tok.explain(text), tok.profile([text])
    frequencies, comparison, audit = tok.frequencies([text]), jittok.compare(tok, [text]), tok.audit()
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as corpus, tempfile.TemporaryDirectory() as out:
        corpus.write(text)
        corpus.flush()
        shards = jittok.write_shards(tok, corpus.name, out)
        windows, packed = jittok.windows(shards, 2), jittok.packed(shards, 4)
    return {
        "jittok": jittok,
        "jittok.errors": jittok.errors,
        "tiktoken": tiktoken,
        "tiktoken.load": tiktoken.load,
        "tiktoken.model": tiktoken.model,
        "tiktoken.registry": tiktoken.registry,
        "tiktoken.Encoding": tiktoken.get_encoding("gpt2"),
        "Tokenizer": tok,
        "TokenBatch": tok.encode_batch([text]),
        "CacheInfo": tok.cache_info(),
        "Chunk": tok.chunk(text, 5)[0],
        "StreamDecoder": tok.decoder(),
        "Shards": shards,
        "Windows": windows,
        "Packed": packed,
        "Shown": shown,
        "ShownIds": tok.show([39, 11109]),
        "Shown.token": shown.tokens[0],
        "ShownChat": tok.show([{"role": "user", "content": text}], chat_template="{{ messages[0].content }}"),
        "Explanation": explanation,
        "ExplainedOtherIds": tok.explain([39, 11109]),
        "Explanation.stage": explanation.stages[0],
        "Explanation.piece": explanation.pieces[0],
        "Frequencies": frequencies,
        "Found": tok.search(" tokens"),
        "Audit": audit,
        "Audit.finding": next(iter(audit)),
        "Profile": profile,
        "Profile.stage": profile.total,
        "Comparison": comparison,
        "Comparison.row": comparison.rows[0],
        "SideBySide": jittok.compare(tok, text),
    }


def public_members(owner):
    if inspect.ismodule(owner):
        names = getattr(owner, "__all__", None) or [
            name for name, value in vars(owner).items() if getattr(value, "__module__", "") == owner.__name__
        ]
    else:
        names = set(dir(owner)) - set(dir(tuple) if isinstance(owner, tuple) else ())
    return {name: getattr(owner, name) for name in sorted(names) if name[0] != "_" or name in _OPERATORS}


def surface():
    """For each name, its parameters as [name, kind, default], or None if it is not a function."""
    found = {
        f"{title}.{name}": _parameters(value)
        for title, owner in public_objects().items()
        for name, value in public_members(owner).items()
    }
    return found | {f"command {name}": _options(command) for name, command in program.commands.items()}


def _parameters(value):
    if not (inspect.isfunction(value) or inspect.ismethod(value) or value is jittok.TokenBatch):
        return None
    return [
        [name, each.kind.name, None if each.default is each.empty else _spelled(each.default)]
        for name, each in inspect.signature(value).parameters.items()
    ]


def _options(command):
    return [
        [
            flag,
            "KEYWORD_ONLY" if isinstance(each, click.Option) else "POSITIONAL_ONLY",
            None if each.required else _spelled(each.to_info_dict()["default"]),
        ]
        for each in command.params
        for flag in each.opts + each.secondary_opts
    ]


def _spelled(default):
    return "()" if isinstance(default, frozenset | set) and not default else repr(default)
