"""Conversations, which a model wrote, and the published templates that trl carries."""

import functools
import importlib.util
import re
from itertools import pairwise
from pathlib import Path

import pytest
import transformers

import jittok
from tests.support.drop_in import SMOLLM2

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
if not (_TRL := importlib.util.find_spec("trl")):
    pytest.skip("needs trl's templates: pip install --no-deps trl", allow_module_level=True)
PUBLISHED = Path(_TRL.origin).with_name("chat_templates")
_ONE_OF_EACH_KIND = (
    "cohere2 deepseekv3 deepseekv4_1_flash gemma4 glm4moe gptoss idefics3 llama3_1 mistral mistral_large_4 "
    "phi3 qwen2_5 qwen3 qwen3_6"
)


def published(pattern="*"):
    """The names of the templates, of which one of each kind runs by default."""
    names = sorted(path.stem for path in PUBLISHED.glob(f"{pattern}.jinja"))
    quick = (
        set(_ONE_OF_EACH_KIND.split())
        if pattern == "*"
        else {f"{n}_training" for n in _ONE_OF_EACH_KIND.split()}
    )
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


def source(name):
    return (PUBLISHED / f"{name}.jinja").read_text(encoding="utf-8")


def untagged(template):
    """`with` has the scope of a generation block, and marks nothing."""
    return re.sub(r"(\{%-?\s*(?:end)?)generation(\s*-?%\})", r"\1with\2", template)


@functools.cache
def smollm2():
    return jittok.load(SMOLLM2), transformers.AutoTokenizer.from_pretrained(SMOLLM2)


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def call(number, arguments):
    function = {"name": "weather", "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(number, content):
    return {"role": "tool", "name": "weather", "tool_call_id": f"call0000{number}", "content": content}


def in_parts(message):
    parts = [{"type": "text", "text": text} for text in (message["content"], " And more.")]
    return message | {"content": parts}


def tools(description="The weather <today> & tomorrow, in °C"):
    city = {"type": "string", "description": description}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    function = {"name": "weather", "description": description, "parameters": parameters}
    return [{"type": "function", "function": function}]


DIALOGUE = [user("Is it cold?"), assistant("Yes, très froid."), user("Why?"), assistant("It is winter ❄")]
_SYSTEM = {"role": "system", "content": "Be brief."}
_CITY = {"city": "Tromsø"}
CONVERSATIONS = {
    "dialogue": (DIALOGUE, {}),
    "spaces": ([_SYSTEM, user(" a\n"), assistant("\n b "), user("c"), assistant("d\n\n"), user("e")], {}),
    "prompted": (DIALOGUE[:3], {"add_generation_prompt": True}),
    "no thinking": (DIALOGUE, {"enable_thinking": False}),
    "reasoning": (
        [user("a"), assistant("b", reasoning_content="c"), user("d"), assistant("e", thinking="f")],
        {},
    ),
    "inline reasoning": ([user("a"), assistant("<think>\nb\n</think>\n\nc")] * 2, {}),
    "parts": ([in_parts(message) for message in DIALOGUE], {}),
    "a call": (
        [user("Cold?"), assistant(None, tool_calls=[call(1, _CITY)]), result(1, "-3"), *DIALOGUE[1:]],
        {"tools": tools()},
    ),
    "two calls": (
        [
            user("Cold?"),
            assistant("I will look.", tool_calls=[call(1, _CITY), call(2, _CITY)]),
            *(result(number, "-3") for number in (1, 2)),
            assistant("Yes."),
        ],
        {"tools": tools()},
    ),
    "arguments as text": (
        [user("Cold?"), assistant("", tool_calls=[call(1, '{"city": "Oslo"}')])],
        {"tools": tools()},
    ),
}


def learned(tok, messages, **keywords):
    """The text of each stretch under the loss."""
    batch = tok.encode_chats([messages], **{"loss": "assistant", **keywords})
    edges = [0, *(batch.loss_mask[1:] != batch.loss_mask[:-1]).nonzero()[0] + 1, len(batch.ids)]
    return [tok.decode(batch.ids[a:b]) for a, b in pairwise(edges) if batch.loss_mask[a]]
