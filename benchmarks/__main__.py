"""Times granum and its peers on the same problems, and checks every answer against NumPy.

GRANUM_DEVICE picks the device: cpu, gpu, or a driver such as pocl. The peers follow it.
The exit status is 1 if granum failed or answered wrongly, whatever the times were.
"""

import argparse
import sys
from pathlib import Path

from . import chart, machine, report, session
from .results import PROGRAM_PEERS, Results
from .source import generated_sources


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        help="starts of names, `kernels`, `loops`, `overheads` or `functions` (default: all)",
    )
    add("--list", action="store_true", help="print the names")
    add("--tools", type=lambda text: text.split(","), help="only these, such as unchecked,numba")
    add("--dtype", help="only this element type, such as float32")
    add("--small", action="store_true", help="tiny problems, to check the answers")
    add("--rounds", type=int, default=5, help="samples of each tool (default: 5)")
    add(
        "--processes",
        type=int,
        default=1,
        metavar="N",
        help="measure the kernel rows in N processes, and report the worst beside the best",
    )
    add("--threads", type=int, default=machine.threads(), help="for every tool on the CPU")
    add("--no-bandwidth", action="store_true", help="do not measure the copy bandwidth")
    add("--source", action="store_true", help="print granum's OpenCL C instead of times")
    add("--json", type=Path, metavar="FILE", help="write the results")
    add(
        "--chart",
        type=Path,
        metavar="FILE",
        help="draw the results (for everything: benchmarks.png)",
    )
    add("--load", type=Path, metavar="FILE", help="report an earlier run's JSON instead of running")
    options = parser.parse_args(arguments)
    if min(options.rounds, options.threads, options.processes) < 1:
        parser.error("--rounds, --threads and --processes must be at least 1")
    if not (options.chart or options.names or options.load):
        options.chart = Path("benchmarks.png")
    return options


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    if options.load:
        results = Results.load(options.load)
        print(report.heading(results))
        for table, rows in (
            (report.Table(results), results.rows),
            (report.ProgramTable(results), results.programs),
        ):
            for row in rows:
                print(*table.lines(row), sep="\n")
    elif options.source:
        print(*generated_sources([each for each in arguments if each != "--source"]), sep="\n")
        return 0
    elif options.list:
        print(*session.names(), sep="\n")
        return 0
    else:
        results = session.run(options)
    print(*report.summary(results), sep="\n")
    if options.json:
        results.save(options.json)
    if options.chart:
        try:
            chart.draw(results, options.chart)
            print(f"\nThe chart is in {options.chart}.")
        except ModuleNotFoundError as error:
            print(f"\nNote: the chart was skipped. {error}")
    rows, peers = [*results.rows, *results.programs], [*results.peers, *PROGRAM_PEERS]
    failed = [tool for row in rows for tool in row.errors if tool not in peers]
    return 1 if failed or results.errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
