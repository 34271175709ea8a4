"""Run one batch call, described on stdin, and print how far it raised this process's resident memory."""

import json
import pickle
import re
import sys
from pathlib import Path
from time import perf_counter

import jittok


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def main() -> None:
    path, pattern, job, threads, documents = pickle.load(sys.stdin.buffer)
    strings = {document: document.decode() for document in set(documents)}
    texts = [strings[document] for document in documents]
    load_options = {"pattern": pattern} if pattern else {}
    # Another tokenizer loads the kernels, so that this one's workspaces and word cache are counted.
    rehearsal = jittok.load(path, **load_options)
    getattr(rehearsal, f"{job}_batch")(["Hello, wörld!"], threads=threads)
    call = getattr(jittok.load(path, **load_options), f"{job}_batch")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = resident_bytes("VmRSS"), perf_counter()
    result = call(texts, threads=threads)
    seconds, peak = perf_counter() - start, resident_bytes("VmHWM") - before
    output = result.ids.nbytes + result.offsets.nbytes if job == "encode" else result.nbytes
    print(json.dumps({"seconds": seconds, "peak": peak, "output": output}))


if __name__ == "__main__":
    main()
