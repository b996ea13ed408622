import sys
import tempfile

from . import oclgrind, runs
from .check import describe
from .kernels import generate
from .shrink import shrink
from .worker import INVALID, Worker


def main():
    parser = runs.parser(__package__)
    parser.add_argument(
        "--oclgrind",
        action="store_true",
        help="simulate the GPU schedule; fail on any report, or if some form is never reached",
    )
    options = parser.parse_args()
    if options.oclgrind:
        cache = tempfile.TemporaryDirectory()
        oclgrind.configure(cache.name)
    workers = [Worker(options.timeout, is_strict=options.oclgrind) for _ in range(options.jobs)]
    if options.oclgrind and not oclgrind.notices_races(workers[-1]):
        return "Oclgrind did not report a deliberate race. Is it installed?"

    def check(worker, seed, _deadline):
        case = generate(seed, options.oclgrind)
        verdict = worker.check(case)
        if problem := verdict.problem:
            if options.shrink and not problem.startswith(INVALID):
                case, problem = shrink(case, problem, lambda part: worker.check(part).problem)
            runs.show(describe(case, problem), options)
        return verdict

    problems, reached = runs.run(options, workers, check)
    failed = [seed for seed, problem in problems.items() if problem]
    print(f"{len(problems)} kernels, {len(failed)} failed", *failed)
    missed = sorted(oclgrind.REQUIRED - reached) if options.oclgrind else []
    if missed:
        print("never reached:", ", ".join(missed))
    return 1 if failed or missed else 0


if __name__ == "__main__":
    sys.exit(main())
