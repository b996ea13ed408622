"""Long runs. Each job is a process of its own, so a crash or a hang costs only one seed."""

import argparse
import queue
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from .check import INVALID, describe
from .functions import generate
from .worker import Worker


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_functions", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one function")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no check after this")
    parser.add_argument("--shrink", action="store_true", help="cut each failure down")
    parser.add_argument("--brief", action="store_true", help="print failures without their source")
    options = parser.parse_args()
    idle = queue.SimpleQueue()
    for _ in range(options.jobs):
        idle.put(Worker(options.timeout))
    deadline = time.monotonic() + options.seconds

    def run(seed):
        if time.monotonic() > deadline:
            return None
        worker, case = idle.get(), generate(seed)
        verdict = worker.check(case)
        if (problem := verdict.problem) and not problem.startswith(INVALID):
            if options.shrink:
                case, problem = worker.shrink(case, problem, deadline)
            report = describe(case, problem)
            print(report.splitlines()[0] if options.brief else report, flush=True)
        idle.put(worker)
        return verdict

    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = zip(seeds, pool.map(run, seeds), strict=True)
        verdicts = {seed: verdict for seed, verdict in verdicts if verdict}
    problems = {seed: verdict.problem for seed, verdict in verdicts.items() if verdict.problem}
    failed = [seed for seed, problem in problems.items() if not problem.startswith(INVALID)]
    reached = Counter(name for verdict in verdicts.values() for name in verdict.reached)
    print(*(f"{name}: {count}" for name, count in reached.most_common()), sep=", ")
    skipped = len(problems) - len(failed)
    print(f"{len(verdicts)} functions, {skipped} skipped, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
