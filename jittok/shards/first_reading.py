"""Shards that jittok wrote when it read a model's folder as the bare file in it.

Their manifests hold the fingerprint of that reading, which `Engine.read_bare_file` repeats.
"""

from dataclasses import replace

from jittok.engine import Engine
from jittok.formats.native import fingerprint
from jittok.formats.sources import BareFile
from jittok.shards.manifest import Recipe
from jittok.spec.tokenizer import Spec, Template


def bare_file_of(earlier: Recipe, engine: Engine) -> BareFile | None:
    """The first reading of the tokenizer's folder, if the shards were made with it and not with today's."""
    recorded = earlier.tokenizer.fingerprint
    bare = None if recorded == fingerprint(engine.spec) else engine.read_bare_file()
    return bare if bare and recorded == fingerprint(bare.spec) else None


def obstacle(earlier: Recipe, recipe: Recipe, bare: BareFile, spec: Spec) -> str | None:
    """Why `spec` cannot go on with shards that `bare` began, and what can, if they would differ."""
    if _encoding_fingerprint(bare.spec) != _encoding_fingerprint(spec):
        return (
            "which gives other ids, and the two must not be mixed. To go on with the old ids, load the file "
            f"{bare.name!r} and not its folder"
        )
    for name, role in (("eot_id", "eos_id"), ("pad_id", "pad_id")):
        then, now = getattr(earlier.options, name), getattr(recipe.options, name)
        if then != now and now is not None and now in (getattr(spec, role), spec.eos_id) and then is not None:
            return f"which makes {name} {now}, where it was {then}. To go on as before, set {name} to {then}"
    return None


def _encoding_fingerprint(spec: Spec) -> str:
    """Of only what decides the ids of a single text."""
    by_id = sorted(spec.added_tokens, key=lambda token: token.id)
    added = tuple(replace(token, verbatim=False) for token in by_id)
    steps = spec.normalizers, spec.pre_tokenizers
    single = tuple(replace(slot, type_id=0) for slot in spec.template.single)
    return fingerprint(Spec(spec.vocabulary, spec.model, *steps, added, Template(single)))
