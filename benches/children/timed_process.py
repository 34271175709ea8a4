"""Time the calls that stdin describes in this new process, and write the times and the ids to stdout."""

import pickle
import sys

import numpy as np

from benches import inputs
from benches.libraries import contenders
from benches.race import timed


def main() -> None:
    """With one pass, the call is the library's very first. With two, another tokenizer has gone before."""
    library, path, job, documents, passes = pickle.load(sys.stdin.buffer)
    contender = contenders(inputs.Vocabulary(path), job, [library])[library]
    if passes == 2:
        contender.call(contender.load(), inputs.as_strings(documents))
    tokenizer, times = contender.load(), []
    for _ in range(passes):
        texts = inputs.as_strings(documents)
        seconds, result = timed(contender.call, tokenizer, [texts] if job == "batch" else texts)
        rows = [np.array(row, np.uint32) for row in (contender.read(result) if job == "batch" else [result])]
        times.append(seconds)
        del result
    pickle.dump((times, rows), sys.stdout.buffer)


if __name__ == "__main__":
    main()
