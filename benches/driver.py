"""Run pytest once for each thread count, since thread pools are sized once a process, then report."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from benches import baseline, report
from benches.settings import FOLDER, OPTIONS

THREAD_VARIABLES = ("RAYON_NUM_THREADS", "FASTOKENS_BPE_THREADS")


def run_cells(threads: int, record: Path) -> int:
    """Run the chosen cells of `threads` threads and return pytest's exit code."""
    command = [sys.executable, "-m", "pytest", str(FOLDER), "-k", OPTIONS.k, "--no-header", "--tb=short"]
    timing = ["-v", "-rsf", "--benchmark-quiet", f"--benchmark-json={record}"]
    limits = dict.fromkeys(THREAD_VARIABLES if threads else (), str(threads))
    environment = os.environ | limits | {"JITTOK_BENCH_THREADS": str(threads)}
    if OPTIONS.list:
        return subprocess.call([*command, "--collect-only", "-q"], env=environment)
    return subprocess.call(command + timing, env=environment, stdout=sys.stderr)


def main() -> int:
    stored = baseline.read(OPTIONS.compare, OPTIONS.max_mb) if OPTIONS.compare else None
    rows, codes = [], set()
    with tempfile.TemporaryDirectory() as scratch:
        for threads in OPTIONS.threads or (1, 2, 0):
            record = Path(OPTIONS.json or scratch) / f"threads-{threads}.json"
            record.unlink(missing_ok=True)
            codes.add(code := run_cells(threads, record))
            if record.exists() and record.stat().st_size:
                cells = json.loads(record.read_text())["benchmarks"]
                rows += [report.Row(**row) for cell in cells for row in cell["extra_info"].get("rows", ())]
            if code in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR):
                break
    codes.discard(pytest.ExitCode.NO_TESTS_COLLECTED)
    problems = [] if codes == {0} else ["Some cells failed." if codes else "No cell matches."]
    if rows:
        report.show(rows)
    if stored is not None:
        problems += baseline.regressions(rows, stored, OPTIONS.tolerance)
    if OPTIONS.save and not problems:
        baseline.write(OPTIONS.save, rows, OPTIONS.max_mb)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
