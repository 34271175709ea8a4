"""Draw docs/images/show.png. It needs Pillow, Chromium on PATH, and fonts for Arabic, Japanese and emoji."""

import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

import jittok

TEXT = "Tokenizers don't read words: they read 1,234,567 odd pieces.\n"
TEXT += "Übermäßig naïve? 東京タワー 🗼 مرحبا بالعالم"
TARGET = Path(__file__).parents[1] / "docs" / "images" / "show.png"
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def in_chromium(html: str, *options: str) -> str:
    """What headless Chromium prints for a page."""
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        page = Path(folder, "page.html")
        page.write_text(f'<!doctype html><meta charset="utf-8">{html}', encoding="utf-8")
        command = ["chromium", "--headless", *QUIET, *as_root, f"--user-data-dir={folder}/profile", *options]
        return subprocess.run(
            [*command, page.as_uri()], check=True, capture_output=True, encoding="utf-8", timeout=120
        ).stdout


if __name__ == "__main__":
    TARGET.parent.mkdir(exist_ok=True)
    in_chromium(
        f'<body style="margin:14px 18px;color:#1f2328">{jittok.load().show(TEXT).html()}',
        "--window-size=600,400",
        "--force-device-scale-factor=2",
        "--hide-scrollbars",
        f"--screenshot={TARGET}",
    )
    Image.open(TARGET).crop((0, 0, 1080, 224)).save(TARGET, optimize=True)
