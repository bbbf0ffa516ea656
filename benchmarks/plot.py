"""The README's plot, from the JSON of accuracy.py and speed.py.

python benchmarks/plot.py ACCURACY.json SPEED.json docs/images/results.png
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

SETS = ("needs", "fvqa", "refcoco", "refcoco_plus", "refcocog")
JOBS = ("new photo", "another phrase", "cold command")


def paired_bars(axes: Axes, title: str, rows: dict[str, tuple[float, float]], form: str) -> None:
    for column, (name, colour) in enumerate((("kbground", "#16a34a"), ("OWL-ViT", "#94a3b8"))):
        places = [row + 0.38 * column for row in range(len(rows))]
        bars = axes.barh(places, [pair[column] for pair in rows.values()], 0.36, color=colour, label=name)
        axes.bar_label(bars, fmt=form, padding=3, fontsize=9)
    axes.set_yticks([row + 0.19 for row in range(len(rows))], list(rows))
    axes.set_title(title, loc="left", fontsize=11)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.15)


def main(accuracy_file: str, speed_file: str, picture: str) -> None:
    accuracy, speed = (json.loads(Path(name).read_bytes()) for name in (accuracy_file, speed_file))
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    rows = {
        name: (100 * own["accuracy"], 100 * own["peer"])
        for name in SETS
        for own in [accuracy[name]["detected"]]
    }
    paired_bars(left, "Accuracy from the photo alone, % (higher is better)", rows, "{:.1f}")
    right.set_xscale("log")
    times = {job: (speed["kbground"][job], speed["peer"][job]) for job in JOBS}
    paired_bars(right, "Time on two cores, ms (lower is better)", times, "{:,.0f}")
    figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
