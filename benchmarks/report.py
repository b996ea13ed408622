"""The results as text. The tables can be printed row by row, as they are measured."""

from collections.abc import Iterator

from .case import BANDWIDTH
from .measure import Row
from .results import FASTEST_PEER, PROGRAM_PEERS, Figure, Results, program_speedup
from .targets import kernel_targets, loop_targets, program_targets

_LABEL_WIDTH = 31
_CELL_WIDTH = 10
_ERROR_LINES = 12
_EXPRESSION_PEERS = ("numpy", "numexpr")
_LEGEND = """Times are in ms. A ratio above 1 means that granum is faster. `checks` is the time that
bounds checks add, and `memory` the share of the measured copy bandwidth."""


def heading(results: Results) -> str:
    releases = ", ".join(f"{tool} {results.releases[tool]}" for tool in results.peers)
    return f"{results.title}\nHost: {results.processor}. Peers: {releases or 'none'}."


class Table:
    """Lays out rows as they come, with new headings whenever the peers change."""

    _legend = _LEGEND
    _subject = "kernel"

    def __init__(self, results: Results) -> None:
        self._results = results
        self._headings: list[str] = []

    def lines(self, row: Row) -> Iterator[str]:
        cells = self._cells(row)
        if not self._headings:
            yield self._legend
        if list(cells) != self._headings:
            self._headings = list(cells)
            yield "\n" + self._line(self._subject, self._headings)
        yield self._line(self._label(row), list(cells.values()))

    def _label(self, row: Row) -> str:
        return row.label + " *" * (not row.in_suite)

    def _cells(self, row: Row) -> dict[str, str]:
        results = self._results
        is_expression = any(peer in _EXPRESSION_PEERS for peer in [*row.samples, *row.errors])
        peers = [peer for peer in results.peers if (peer in _EXPRESSION_PEERS) == is_expression]
        cells = {tool: _time(row, tool) for tool in ["granum", *peers]}
        for rival in [*(peer for peer in peers if peer in ("numba", "numba-cuda")), FASTEST_PEER]:
            ratio = results.speedup(row, rival)
            cells[f"vs {rival.split()[0]}"] = f"{ratio:.2f}x" if ratio else "-"
        if lanes := results.speedup(row, "no-lanes"):
            cells["vs no lanes"] = f"{lanes:.2f}x"
        unchecked, share = (results.speedup(row, rival) for rival in ("unchecked", BANDWIDTH))
        cells["checks"] = f"{1 / unchecked - 1:+.0%}" if unchecked else "-"
        cells["memory"] = f"{share:.0%}" if share else "-"
        return cells

    def _line(self, label: str, cells: list[str]) -> str:
        widths = [max(_CELL_WIDTH, len(heading) + 2) for heading in self._headings]
        return label.ljust(_LABEL_WIDTH) + "".join(map(str.rjust, cells, widths))


class ProgramTable(Table):
    _legend = "\nWhole programs under `pk.jit`, in ms. A ratio above 1 means that granum is faster."
    _subject = "program"

    def _label(self, row: Row) -> str:
        return row.label

    def _cells(self, row: Row) -> dict[str, str]:
        entered = [*row.samples, *row.errors]
        tools = [tool for tool in ("granum", "unchecked", *PROGRAM_PEERS) if tool in entered]
        ratio = program_speedup(row)
        cells = {tool: _time(row, tool) for tool in tools}
        return cells | {"vs fastest": f"{ratio:.2f}x" if ratio else "-"}


class ProcessTable(Table):
    _legend = "\nThe best and the worst ratio of a process. Each compares the times of one process."

    def _cells(self, row: Row) -> dict[str, str]:
        cells = {"processes": str(1 + len(row.repeats))}
        numba = [peer for peer in self._results.peers if peer in ("numba", "numba-cuda")]
        for rival in [*numba, FASTEST_PEER]:
            ratios = self._results.speedups(row, rival)
            for what, pick in ("best", max), ("worst", min):
                cells[f"{what} vs {rival.split()[0]}"] = f"{pick(ratios):.2f}x" if ratios else "-"
        return cells


def _time(row: Row, tool: str) -> str:
    if tool in row.errors:
        return "FAILED"
    return f"{1e3 * row.seconds[tool]:.3f}" if tool in row.seconds else "-"


def summary(results: Results) -> Iterator[str]:
    table = ProcessTable(results)
    for row in results.rows:
        if row.repeats:
            yield from table.lines(row)
    if any(not row.in_suite for row in results.rows):
        yield "* Not in the geometric means."
    if results.bandwidth:
        yield f"Copy bandwidth: {results.bandwidth / 1e9:.1f} GB/s, read plus written."
    yield ""
    for targets in (kernel_targets, loop_targets, program_targets):
        yield from map(_figure, targets(results))
    yield from map(_figure, results.figures)
    yield from (f"\nNote: {note}" for note in results.notes)
    failures = {
        f"{row.label} in {tool}": error
        for row in [*results.rows, *results.programs]
        for tool, error in row.errors.items()
    }
    for what, error in (failures | results.errors).items():
        yield f"\nFAILED: {what}"
        yield from (f"  {line}" for line in error.splitlines()[:_ERROR_LINES])


def _figure(figure: Figure) -> str:
    target = ""
    if figure.at_least is not None:
        target = f"{'met' if figure.value >= figure.at_least else 'MISSED'} >= {figure.at_least:g}"
    if figure.at_most is not None:
        target = f"{'met' if figure.value <= figure.at_most else 'MISSED'} <= {figure.at_most:g}"
    value = f"{figure.value:9.2f} {figure.unit:<4}"
    return f"{figure.what:<50}{value} {target:<15}{figure.detail}".rstrip()
