"""The chart: for each kernel, how many times as fast granum is as each peer."""

from pathlib import Path
from statistics import geometric_mean

from .results import FASTEST_PEER, Results

_MARKERS = "oDs^v"
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9")


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    best = {row.label: results.speedup(row, FASTEST_PEER) for row in results.rows}
    rows = [row for row in results.rows if row.in_suite and best[row.label]]
    rows.sort(key=lambda row: best[row.label])

    figure = Figure(figsize=(8, 1.9 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for peer, marker, colour in zip(results.peers, _MARKERS, _COLOURS, strict=False):
        points = {y: ratio for y, row in enumerate(rows) if (ratio := results.speedup(row, peer))}
        if points:
            label = f"{peer}: {geometric_mean(points.values()):.2f}x"
            axes.scatter(list(points.values()), list(points), 22, colour, marker, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
    axes.set_xlabel("The peer's time over granum's: right of the line, granum is faster")
    axes.set_yticks(range(len(rows)), [row.label for row in rows], fontsize=8)
    axes.set_ylim(-1, len(rows))
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(results.title, fontsize=10)
    if rows:
        mean = geometric_mean(best[row.label] for row in rows)
        title = f"Geometric means. Against the fastest peer for each kernel: {mean:.2f}x"
        figure.legend(title=title, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
