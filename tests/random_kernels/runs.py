"""Long runs. Each job is a process of its own, so a crash or a hang costs only one seed."""

import argparse
import queue
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor


def parser(package):
    parser = argparse.ArgumentParser(prog=f"python -m {package}", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one seed")
    parser.add_argument("--seconds", type=float, default=1e9, help="start no seed after this")
    parser.add_argument("--shrink", action="store_true", help="cut each failure down")
    parser.add_argument("--brief", action="store_true", help="print failures without their source")
    return parser


def show(report, options):
    print(report.splitlines()[0] if options.brief else report, flush=True)


def run(options, workers, check):
    """Calls `check(worker, seed, deadline)`. Gives the problems by seed, and the forms reached."""
    idle = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)
    deadline = time.monotonic() + options.seconds

    def one(seed):
        if time.monotonic() > deadline:
            return None
        worker = idle.get()
        verdict = check(worker, seed, deadline)
        idle.put(worker)
        return verdict

    seeds = range(options.first, options.first + options.count)
    with ThreadPoolExecutor(len(workers)) as pool:
        verdicts = zip(seeds, pool.map(one, seeds), strict=True)
        verdicts = {seed: verdict for seed, verdict in verdicts if verdict}
    reached = Counter(name for verdict in verdicts.values() for name in verdict.reached)
    print(*(f"{name}: {count}" for name, count in reached.most_common()), sep=", ")
    return {seed: verdict.problem for seed, verdict in verdicts.items()}, set(reached)
