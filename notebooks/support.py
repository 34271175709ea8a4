"""What the notebooks share: texts, and charts that become tables where matplotlib is not installed."""

import os
from html import escape
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

from IPython.display import HTML, display

MOST_CHARACTERS = 4_000_000
HAS_MATPLOTLIB = find_spec("matplotlib") is not None


def sample():
    """A few model-written documents in fourteen languages, or those of `JITTOK_CORPUS`."""
    path = Path(os.environ.get("JITTOK_CORPUS") or Path(__file__).with_name("sample.txt"))
    with path.open(encoding="utf-8-sig") as file:
        return [text for text in file.read(MOST_CHARACTERS).split("<|endoftext|>") if text.strip()]


def manual():
    """Text to train on, and every fifth paragraph held out: Python's built-in manual, or `JITTOK_CORPUS`."""
    texts = sample() if os.environ.get("JITTOK_CORPUS") else topics.values()
    paragraphs = list(dict.fromkeys(part for text in texts for part in text.split("\n\n") if part.strip()))
    return [text for index, text in enumerate(paragraphs) if index % 5], paragraphs[::5]


def bytes_per_token(tok, texts):
    return sum(len(text.encode()) for text in texts) / tok.count_batch(texts, add_special_tokens=False).sum()


def rwkv_vocabulary():
    """The path of the file that the `rwkv` package holds, or None without that package."""
    package = find_spec("rwkv")
    return package and Path(package.submodule_search_locations[0], "rwkv_vocab_v20230424.txt")


def table(rows, title=""):
    """`rows` is {row: {column: value}}."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))

    def line(tag, cells):
        return "<tr>" + " ".join(f"<{tag}>{escape(_figure(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", [name, *(row.get(key, "") for key in columns)]) for name, row in rows.items())
    html = f'<table style="margin-left:0"><thead>{line("th", [title, *columns])}</thead>{body}</table>'
    display(HTML(html))


def bars(panels):
    """`panels` is {title: {series: {label: value}}}. All have the same labels."""
    labels = list(dict.fromkeys(key for panel in panels.values() for each in panel.values() for key in each))
    height = 1 + len(labels) * (0.15 + 0.17 * max(map(len, panels.values())))
    for axes, panel in _panels(panels, height):
        thickness = 0.8 / len(panel)
        for index, (name, values) in enumerate(panel.items()):
            places = [labels.index(label) - 0.4 + (index + 0.5) * thickness for label in values]
            drawn = axes.barh(places, list(values.values()), thickness, label=name)
            axes.bar_label(drawn, [_figure(value) for value in values.values()], padding=3, fontsize=8)
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.margins(x=0.1 + 0.06 * len(panels))


def curves(panels, x_label):
    """`panels` is {title: {series: {x: y}}}. The x axis is logarithmic."""
    for axes, panel in _panels(panels, 3.6):
        for marker, (name, points) in zip("os^xv+" * len(panel), panel.items(), strict=False):
            axes.plot(list(points), list(points.values()), marker=marker, markersize=4, label=name)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set_xlabel(x_label)
        axes.grid(alpha=0.3)


def _panels(panels, height):
    """Yield each panel with its axes, then show the figure. Without matplotlib, show tables instead."""
    if not HAS_MATPLOTLIB:
        for title, panel in panels.items():
            table(panel, title)
        return
    import matplotlib.pyplot as plt

    figure, [row] = plt.subplots(
        1, len(panels), figsize=(9, height), sharex=True, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, (title, panel) in zip(row, panels.items(), strict=True):
        axes.set_title(title, fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, panel
    if len(panel) > 1:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    plt.show()


def _figure(value):
    if isinstance(value, str):
        return value
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}"
