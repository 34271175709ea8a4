"""Count a file's tokens and then shard it, and print this process's peak of resident memory after each."""

import json
import sys
import warnings
from time import perf_counter

import jittok
from benches.children.peak_memory import resident_bytes


def main() -> None:
    source, out, keywords = sys.argv[1:]
    warnings.filterwarnings("ignore", "Bad records")
    tok, options, start = jittok.load(), json.loads(keywords) | {"progress": False}, perf_counter()
    found = {"tokens": tok.count_files(source, **options), "seconds": perf_counter() - start}
    found["counting_peak"] = resident_bytes("VmHWM")
    shards = jittok.write_shards(tok, source, out, **options)
    found |= {"documents": len(shards), "skipped": shards.manifest["skipped_count"]}
    print(json.dumps(found | {"peak": resident_bytes("VmHWM")}))


if __name__ == "__main__":
    main()
