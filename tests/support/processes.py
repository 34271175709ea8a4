"""Run Python code in a new process, for what a test cannot see from inside its own."""

import os
import subprocess
import sys
import textwrap

# Only a guard against a hang: far more than any of these programs takes, compilation included.
PATIENCE_SECONDS = 240


def start_python(code, *arguments, cwd=None, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )


def finish(process, *, status=0):
    """Wait for a process, check its exit status, and return what it wrote."""
    with process:
        try:
            stdout, stderr = process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()
    assert process.returncode == status, f"exit status {process.returncode}\n{stderr}"
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def run_python(code, *arguments, status=0, **options):
    return finish(start_python(code, *arguments, **options), status=status)
