"""Add a `.jittok` fixture for each new family, with its reference's ids. Existing ones never change.

Run it as `python -m tests.formats.write_fixtures`.
"""

import json
import tempfile
from pathlib import Path

from jittok.formats import saving, sources
from tests.formats.families import FAMILIES, TEXTS

FIXTURES = Path(__file__).parents[1] / "fixtures"

if __name__ == "__main__":
    for name, write in FAMILIES.items():
        if not (FIXTURES / f"{name}.jittok").exists():
            with tempfile.TemporaryDirectory() as folder:
                path, encode = write(Path(folder))
                saving.save(sources.read(path).spec, FIXTURES / f"{name}.jittok")
            expected = {text: encode(text) for text in TEXTS}
            (FIXTURES / f"{name}.ids.json").write_text(json.dumps(expected) + "\n")
