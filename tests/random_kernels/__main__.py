"""Long runs. Each job is a process of its own, so a crash or a hang costs only one seed."""

import argparse
import queue
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from . import oclgrind
from .check import describe
from .kernels import generate
from .shrink import shrink
from .worker import INVALID, Worker


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.random_kernels", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one kernel")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no kernel after this")
    parser.add_argument("--shrink", action="store_true", help="cut each failure down")
    parser.add_argument("--brief", action="store_true", help="print failures without their source")
    parser.add_argument(
        "--oclgrind",
        action="store_true",
        help="simulate the GPU schedule; fail on any report, or if some form is never reached",
    )
    options = parser.parse_args()
    if options.oclgrind:
        cache = tempfile.TemporaryDirectory()
        oclgrind.configure(cache.name)
    idle = queue.SimpleQueue()
    for _ in range(options.jobs):
        idle.put(worker := Worker(options.timeout, is_strict=options.oclgrind))
    if options.oclgrind and not oclgrind.notices_races(worker):
        return "Oclgrind did not report a deliberate race. Is it installed?"

    deadline = time.monotonic() + options.seconds

    def run(seed):
        if time.monotonic() > deadline:
            return None
        worker, case = idle.get(), generate(seed, options.oclgrind)
        verdict = worker.check(case)
        if problem := verdict.problem:
            if options.shrink and not problem.startswith(INVALID):
                case, problem = shrink(case, problem, lambda part: worker.check(part).problem)
            report = describe(case, problem)
            print(report.splitlines()[0] if options.brief else report, flush=True)
        idle.put(worker)
        return verdict

    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = zip(seeds, pool.map(run, seeds), strict=True)
        verdicts = {seed: verdict for seed, verdict in verdicts if verdict}
    failed = [seed for seed, verdict in verdicts.items() if verdict.problem]
    reached = Counter(name for verdict in verdicts.values() for name in verdict.reached)
    print(*(f"{name}: {count}" for name, count in reached.most_common()), sep=", ")
    print(f"{len(verdicts)} kernels, {len(failed)} failed", *failed)
    missed = sorted(oclgrind.REQUIRED - set(reached)) if options.oclgrind else []
    if missed:
        print("never reached:", ", ".join(missed))
    return 1 if failed or missed else 0


if __name__ == "__main__":
    sys.exit(main())
