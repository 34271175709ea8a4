"""Write shards as the arguments say, and print this whole process's peak of resident memory."""

import json
import sys
from time import perf_counter

import jittok
from benches.children.peak_memory import resident_bytes


def main() -> None:
    source, out, options = sys.argv[1:]
    tok, start = jittok.load(), perf_counter()
    jittok.write_shards(tok, source, out, progress=False, **json.loads(options))
    print(json.dumps({"seconds": perf_counter() - start, "peak": resident_bytes("VmHWM")}))


if __name__ == "__main__":
    main()
