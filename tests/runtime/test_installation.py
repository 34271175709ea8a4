"""jittok installs from a wheel and from a git URL, and runs away from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import run_python
from tests.support.vocabularies import reference

CHECKOUT = Path(__file__).parents[2]
TEXT = "Installed elsewhere."


def pip(command, *arguments):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", command, *offline, *arguments], check=True)


def check_installation(site, cwd):
    files = set(site.rglob("*"))
    program = f"import jittok; print(jittok.__file__); print(jittok.load().encode({TEXT!r}))"
    result = run_python(program, cwd=cwd, PYTHONPATH=site, PYTHONDONTWRITEBYTECODE=1)
    location, ids = result.stdout.splitlines()
    assert Path(location) == site / "jittok" / "__init__.py"
    assert json.loads(ids) == reference("embedded").encode(TEXT)
    assert site / "jittok" / "py.typed" in files
    assert "OpenAI" in (site / "jittok" / "formats" / "embedded" / "NOTICE").read_text(encoding="utf-8")
    assert site / "jittok" / "unicode" / "LICENSE-UNICODE" in files
    assert not (site / "tests").exists()
    assert set(site.rglob("*")) == files, "an installation may be read-only, so nothing is written to it"


def test_the_wheel(tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("jittok-*-py3-none-any.whl")
    pip("install", "--target", tmp_path / "site", wheel)
    check_installation(tmp_path / "site", tmp_path)


@pytest.mark.slow
def test_the_git_url(tmp_path):
    pip("install", "--target", tmp_path / "site", f"git+{CHECKOUT.as_uri()}")
    check_installation(tmp_path / "site", tmp_path)
