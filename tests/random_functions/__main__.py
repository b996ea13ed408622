import sys

from ..random_kernels import runs
from .check import INVALID, check, describe
from .functions import generate
from .worker import Worker


def main(package, generate, judge):
    options = runs.parser(package).parse_args()

    def one(worker, seed, deadline):
        case = generate(seed)
        verdict = worker.check(case)
        if (problem := verdict.problem) and not problem.startswith(INVALID):
            if options.shrink:
                case, problem = worker.shrink(case, problem, deadline)
            runs.show(describe(case, problem), options)
        return verdict

    workers = [Worker(options.timeout, judge) for _ in range(options.jobs)]
    problems, _ = runs.run(options, workers, one)
    skipped = [seed for seed, it in problems.items() if it and it.startswith(INVALID)]
    failed = [seed for seed, it in problems.items() if it and seed not in skipped]
    print(f"{len(problems)} functions, {len(skipped)} skipped, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(__package__, generate, check))
