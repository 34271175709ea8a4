"""What only a real process shows: imports, pipes, signals and a full disk."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from jittok.cli import program
from tests.support.processes import PATIENCE_SECONDS, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /dev/full")


def start(*arguments, **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "jittok", *arguments], **pipes | streams)


def ending(process):
    with process:
        status = process.wait(PATIENCE_SECONDS)
        return status, [line for line in process.stderr.read().splitlines() if b"compiling" not in line]


def test_help_imports_nothing_heavy():
    code = """
        import sys
        from jittok.cli import main, program
        for command in [[], *zip(program.commands)]:
            assert main([*command, "--help"]) == 0
        assert not {"numba", "llvmlite", "pyarrow", "fsspec", "distributed"} & set(sys.modules)
    """
    assert run_python(code).stdout.count("Usage: jittok") == len(program.commands) + 1


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "a.txt").write_text("fish " * 100_000)
    process = start("encode", tmp_path / "a.txt")
    assert process.stdout.read(1)
    process.stdout.close()
    assert ending(process) == (141, [])


def test_ctrl_c_is_one_line():
    process = start("decode")
    process.stdin.write(b" " * (1 << 20))  # More than a pipe holds, so the command is reading by now.
    process.stdin.flush()
    process.send_signal(signal.SIGINT)
    process.stdin.close()
    assert ending(process) == (130, [b"jittok: interrupted"])


def test_a_full_disk_is_one_line():
    with Path("/dev/full").open("wb") as full:
        process = start("count", "--text", "fish", stdout=full)
        assert ending(process) == (1, [b"jittok: error: No space left on device."])
