"""The results as text. The table of kernels can be printed row by row, as they are measured."""

from collections.abc import Iterator

from .case import BANDWIDTH
from .measure import Row
from .results import FASTEST_PEER, Figure, Results
from .targets import kernel_targets

_LABEL_WIDTH = 28
_CELL_WIDTH = 9
_ERROR_LINES = 12


def heading(results: Results) -> str:
    releases = ", ".join(f"{tool} {results.releases[tool]}" for tool in results.peers)
    return (
        f"{results.title}\nHost: {results.processor}. Peers: {releases or 'none'}.\n"
        "Times are in ms. A ratio above 1 means that granum is faster. `checks` is the time that\n"
        "bounds checks add, and `memory` the share of the measured copy bandwidth.\n\n"
        + _line(results, "kernel", _columns(results))
    )


def table_row(results: Results, row: Row) -> str:
    def time(tool: str) -> str:
        if tool in row.errors:
            return "FAILED"
        return f"{1e3 * row.seconds[tool]:.3f}" if tool in row.seconds else "-"

    unchecked, share = (results.speedup(row, rival) for rival in ("unchecked", BANDWIDTH))
    ratios = [results.speedup(row, rival) for rival in _rivals(results)]
    cells = [
        *map(time, ["granum", *results.peers]),
        *(f"{ratio:.2f}x" if ratio else "-" for ratio in ratios),
        f"{1 / unchecked - 1:+.0%}" if unchecked else "-",
        f"{share:.0%}" if share else "-",
    ]
    return _line(results, row.label + " *" * (not row.in_suite), cells)


def summary(results: Results) -> Iterator[str]:
    if any(not row.in_suite for row in results.rows):
        yield "* Not in the geometric means."
    if results.bandwidth:
        yield f"Copy bandwidth: {results.bandwidth / 1e9:.1f} GB/s, read plus written."
    yield ""
    yield from map(_figure, [*kernel_targets(results), *results.figures])
    yield from (f"\nNote: {note}" for note in results.notes)
    for row in results.rows:
        for tool, error in row.errors.items():
            yield f"\nFAILED: {row.label} in {tool}"
            yield from (f"  {line}" for line in error.splitlines()[:_ERROR_LINES])


def _rivals(results: Results) -> list[str]:
    return [*(peer for peer in results.peers if peer == "numba"), FASTEST_PEER]


def _columns(results: Results) -> list[str]:
    ratios = [f"vs {rival.split()[0]}" for rival in _rivals(results)]
    return ["granum", *results.peers, *ratios, "checks", "memory"]


def _line(results: Results, label: str, cells: list[str]) -> str:
    widths = [max(_CELL_WIDTH, len(column) + 2) for column in _columns(results)]
    return label.ljust(_LABEL_WIDTH) + "".join(map(str.rjust, cells, widths))


def _figure(figure: Figure) -> str:
    target = ""
    if figure.at_least is not None:
        target = f"{'met' if figure.value >= figure.at_least else 'MISSED'} >= {figure.at_least:g}"
    if figure.at_most is not None:
        target = f"{'met' if figure.value <= figure.at_most else 'MISSED'} <= {figure.at_most:g}"
    value = f"{figure.value:9.2f} {figure.unit:<4}"
    return f"{figure.what:<50}{value} {target:<15}{figure.detail}".rstrip()
