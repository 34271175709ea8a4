"""Draw the README's chart from the stored ratios: python -m benches.chart"""

import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

FOLDER = Path(__file__).parent
NAMES = {"gpt2": "GPT-2", "llama3": "Llama 3", "qwen3": "Qwen3", "bert": "BERT", "mistral": "Mistral"}
NAMES |= {"t5": "T5", "rwkv": "RWKV", "cjk": "CJK", "deepseek": "DeepSeek", "headers": "C headers"}
PASSES = {"first": "#2563eb", "second": "#93c5fd"}


def main() -> None:
    ratios = json.loads((FOLDER / "baseline.json").read_bytes())["ratios"]
    cells = [found for name in ratios if (found := re.fullmatch(r"(bulk\[(\w+)-(\w+)-1t\]) first", name))]
    cells.sort(key=lambda cell: ratios[cell[0]])
    places = np.arange(len(cells))
    figure, axes = plt.subplots(figsize=(7, 1.2 + 0.33 * len(cells)), layout="constrained")
    for shift, (label, colour) in zip((0.2, -0.2), PASSES.items(), strict=True):
        widths = [ratios[f"{cell[1]} {label}"] for cell in cells]
        bars = axes.barh(places + shift, widths, 0.4, color=colour, label=f"{label} pass")
        axes.bar_label(bars, fmt="%.1fx", padding=2, fontsize=7)
    axes.set_yticks(places, [", ".join(NAMES.get(name, name) for name in cell.group(2, 3)) for cell in cells])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Speed on one thread, as a multiple of the fastest exact Rust tokenizer's")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(FOLDER.parent / "docs/images/speed.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
