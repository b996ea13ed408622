"""The speed that granum aims for, as figures worked out from a run's rows."""

from collections.abc import Iterator
from statistics import geometric_mean

from .case import BANDWIDTH
from .loops import LOOP_SETS
from .measure import Row
from .results import FASTEST_PEER, Figure, Results, program_speedup

#: No row may be slower than this in any process.
_FLOOR = 0.9


def kernel_targets(results: Results) -> Iterator[Figure]:
    suite = [row for row in results.rows if row.in_suite]

    def speedups(rows: list[Row], rival: str) -> dict[str, float]:
        ratios = {row.label: results.speedup(row, rival) for row in rows}
        return {label: ratio for label, ratio in ratios.items() if ratio}

    for rival, target in _mean_targets(results).items():
        if ratios := speedups(suite, rival):
            mean, detail = geometric_mean(ratios.values()), f"{len(ratios)} of {len(suite)} rows"
            yield Figure(f"geometric mean against {rival}", mean, "x", target, detail=detail)

    if ratios := speedups(suite, FASTEST_PEER):
        yield _worst("worst kernel", ratios, _FLOOR)
    if ratios := _worst_of_processes(results, suite, FASTEST_PEER):
        yield _worst("worst kernel in any process", ratios, _FLOOR)

    for tool, floor in ("granum", 0.85 if results.kind == "cpu" else 0.9), ("on-cupy", 0.9):
        timed = [row for row in results.rows if {tool, "opencl"} <= row.seconds.keys()]
        if ratios := {row.label: row.seconds["opencl"] / row.seconds[tool] for row in timed}:
            yield Figure(
                f"{tool} against OpenCL, geometric mean", geometric_mean(ratios.values()), "x", 1
            )
            worst = sorted(ratios, key=ratios.__getitem__)[:3]
            detail = ", ".join(f"{label} {ratios[label]:.2f}" for label in worst)
            yield Figure(
                f"{tool} against OpenCL, worst", ratios[worst[0]], "x", floor, detail=detail
            )

    if ratios := speedups(suite, "unchecked"):
        cost = 100 * (1 / geometric_mean(ratios.values()) - 1)
        worst = min(ratios, key=ratios.__getitem__)
        detail = f"most in {worst}: {1 / ratios[worst] - 1:.0%}"
        yield Figure("cost of bounds checks, geometric mean", cost, "%", at_most=5, detail=detail)

    for row in results.rows:
        for kind, rival, target in row.goals:
            if kind == results.kind and (ratio := results.speedup(row, rival)):
                scale, unit = (100, "%") if rival == BANDWIDTH else (1, "x")
                yield Figure(f"{row.label} against {rival}", scale * ratio, unit, scale * target)


def loop_targets(results: Results) -> Iterator[Figure]:
    rival, target = ("numba-cuda", 2.5) if results.kind == "gpu" else ("numba", 2)
    for start in LOOP_SETS:
        rows = [row for row in results.rows if row.name.startswith(start)]
        speedups = {row.name.removeprefix(start): results.speedup(row, rival) for row in rows}
        what = f"{start.rstrip('-')} loops against {rival}"
        floor = _FLOOR if results.kind == "cpu" else None
        yield from _mean_and_worst(what, speedups, target, floor)
        if ratios := _worst_of_processes(results, rows, rival):
            yield _worst(f"{what}, any process", ratios, floor)


def _worst_of_processes(results: Results, rows: list[Row], rival: str) -> dict[str, float]:
    ratios = {row.label: results.speedups(row, rival) for row in rows if row.repeats}
    return {label: min(each) for label, each in ratios.items() if each}


def _worst(what: str, ratios: dict[str, float], least: float | None) -> Figure:
    order = sorted(ratios, key=ratios.__getitem__)
    named = [name for name in order if ratios[name] < (least or 0)] or order[:1]
    return Figure(what, ratios[order[0]], "x", least, detail=", ".join(named))


def _mean_and_worst(
    what: str, speedups: dict[str, float | None], target: float, least: float | None
) -> Iterator[Figure]:
    if ratios := {name: ratio for name, ratio in speedups.items() if ratio}:
        mean, detail = geometric_mean(ratios.values()), f"{len(ratios)} of {len(speedups)} rows"
        yield Figure(f"{what}, geometric mean", mean, "x", target, None, detail)
        yield _worst(f"{what}, worst", ratios, least)


def program_targets(results: Results) -> Iterator[Figure]:
    rival, floor = ("cupy", None) if results.kind == "gpu" else ("numba", 0.8)
    for start, what, target, least in (
        ("jit-speed-", "programs", 2, floor),
        ("jit-first-", "first calls", 3, None),
    ):
        rows = {row.name: row for row in results.programs if row.name.startswith(start)}
        speedups = {name.removeprefix(start): program_speedup(row) for name, row in rows.items()}
        yield from _mean_and_worst(f"{what} against {rival}", speedups, target, least)


def _mean_targets(results: Results) -> dict[str, float | None]:
    targets: dict[str, float | None] = dict.fromkeys(results.peers)
    if results.kind == "gpu":
        return targets | {FASTEST_PEER: 1.2}
    return targets | {"numba": 2.5, FASTEST_PEER: 1.8}
