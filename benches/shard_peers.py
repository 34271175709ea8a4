"""The usual ways to make shards, as a process that does one job for each line of its input.

datatrove needs the older tokenizers, and both peers fork, so they cannot share the benchmark's process.
Imports, tokenizers and worker processes are ready before a job comes.
"""

import json
import multiprocessing
import sys
from pathlib import Path

import numpy as np
import orjson
import pyarrow.parquet as pq

END_OF_TEXT = "<|endoftext|>"


def datatrove(tokenizer_json, _threads):
    """One task, whose batches use every core. Its Megatron writer has no loss masks and no shuffle."""
    from datatrove.pipeline.readers import JsonlReader, ParquetReader
    from datatrove.pipeline.tokens import MegatronDocumentTokenizer
    from datatrove.utils.logging import logger

    logger.remove()
    loaded = MegatronDocumentTokenizer(
        ".", tokenizer_name_or_path=tokenizer_json, eos_token=END_OF_TEXT
    ).tokenizer

    def run(folder, kind, out):
        writer = MegatronDocumentTokenizer(out, tokenizer_name_or_path=tokenizer_json, eos_token=END_OF_TEXT)
        writer.tokenizer = loaded
        writer.run({"jsonl": JsonlReader, "parquet": ParquetReader}[kind](folder).run())

    return run


def nanogpt(tokenizer_json, threads):
    """`encode_ordinary` and the end-of-text id for each document on a pool of processes, into one file."""
    import tiktoken

    from benches.rank_files import from_tokenizer_json

    ranks, pattern = from_tokenizer_json(Path(tokenizer_json))
    specials = {END_OF_TEXT: len(ranks)}
    _document_ids.encoding = tiktoken.Encoding(
        "bench", pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials
    )
    pool = multiprocessing.get_context("fork").Pool(threads) if threads > 1 else None

    def run(folder, kind, out):
        texts = (text for path in sorted(Path(folder).iterdir()) for text in _texts(path, kind))
        with Path(out, "train.bin").open("wb") as file:
            file.writelines(pool.imap(_document_ids, texts, 16) if pool else map(_document_ids, texts))

    return run


def _document_ids(text):
    encoding = _document_ids.encoding
    return np.array([*encoding.encode_ordinary(text), encoding.eot_token], np.uint16).tobytes()


def _texts(path, kind):
    if kind == "parquet":
        for batch in pq.ParquetFile(path).iter_batches(columns=["text"]):
            yield from batch["text"].to_pylist()
    else:
        with path.open("rb") as file:
            yield from (orjson.loads(line)["text"] for line in file)


def main():
    name, tokenizer_json, threads = sys.argv[1:]
    run = {"datatrove": datatrove, "nanogpt": nanogpt}[name](tokenizer_json, int(threads))
    print("ready", flush=True)
    for line in sys.stdin:
        run(*json.loads(line))
        print("done", flush=True)


if __name__ == "__main__":
    main()
