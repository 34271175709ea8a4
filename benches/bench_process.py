"""What only a new process can show: peak memory, and the time to the first token."""

import json
import os
import pickle
import subprocess
import sys
from functools import partial

import pytest

from benches import inputs
from benches.race import Contender, Work, timed
from benches.reference import ask
from benches.report import Row
from benches.settings import OPTIONS, capped

GREETING = "Hello, world!"
JITTOK = "import jittok, sys; print(jittok.load(*sys.argv[2:]).encode(sys.argv[1]))"
TIKTOKEN = """
import sys, tiktoken, tiktoken.load
ranks = tiktoken.load.load_tiktoken_bpe(sys.argv[2])
tok = tiktoken.Encoding("o200k", pat_str=sys.argv[3], mergeable_ranks=ranks, special_tokens={})
print(tok.encode(sys.argv[1]))
"""


def python(*arguments, stdin=b"", **variables):
    command = [sys.executable, *map(str, arguments)]
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
    done = subprocess.run(command, input=stdin, env=os.environ | variables, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done


def process(program, *arguments, **variables):
    def call(_tokenizer, text):
        return python("-c", program, text, *arguments, **variables)

    return Contender(lambda: None, call, lambda done: json.loads(done.stdout))


@pytest.mark.threads(0)
def bench_start_first_ever(race, tmp_path):
    ours = process(JITTOK, XDG_CACHE_HOME=str(tmp_path))
    seconds, done = race.benchmark.pedantic(timed, (ours.call, None, [GREETING]))
    assert [ours.read(done)] == ask(inputs.vocabulary("gpt2"), "encode", [GREETING])
    assert b"compil" in done.stderr.lower(), "no notice that it is compiling"
    race.record([Row(race.name, {"jittok": [seconds]})])


@pytest.mark.threads(0)
@pytest.mark.parametrize("name", ["gpt2", "o200k"])
def bench_start_later(race, name):
    vocabulary = inputs.vocabulary(name)
    field = {"jittok": process(JITTOK)}
    if name == "o200k":
        tiktoken = process(TIKTOKEN, vocabulary.path, vocabulary.ranks_and_pattern[1], TIKTOKEN_CACHE_DIR="")
        field = {"jittok": process(JITTOK, vocabulary.path), "tiktoken": tiktoken}
    [ids] = ask(vocabulary, "encode", [GREETING])
    race.run(field, Work(lambda: [GREETING], lambda found: found == ids))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "threads", [pytest.param(n, marks=pytest.mark.threads(n), id=f"{n}t") for n in (1, 2)]
)
@pytest.mark.parametrize("scale", [1, 10], ids=lambda scale: f"{capped(60) * scale / 1e6:g}MB")
@pytest.mark.parametrize("job", ["encode", "count"])
@pytest.mark.parametrize("corpus", inputs.corpus_names("prose"))
@pytest.mark.parametrize("name", inputs.tokenizer_names("gpt2"))
def bench_memory(race, name, corpus, job, scale, threads):
    documents = inputs.corpus(corpus)
    copies = capped(60) // sum(map(len, documents)) + 1
    documents = inputs.head(documents * copies, capped(60)) * scale
    request = pickle.dumps((inputs.vocabulary(name).path, OPTIONS.pattern, job, threads, documents))
    measure = partial(python, "-m", "benches.peak_memory", stdin=request)
    measure()  # any kernel that is missing is compiled here, since the compiler's memory would hide the rest
    found = json.loads(race.benchmark.pedantic(measure).stdout)
    peak, output = found["peak"] / 1e6, found["output"] / 1e6
    note = f"peak +{peak:,.0f} MB: output {output:,.0f} MB, other {peak - output:,.0f} MB"
    race.record([Row(race.name, {"jittok": [found["seconds"]]}, notes=[note])])
