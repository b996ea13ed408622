"""Checks cases in another process, and cuts failing ones down."""

import ast
import functools
import re
import time
from dataclasses import replace

from ..random_kernels import worker
from ..random_kernels.check import Verdict
from ..random_kernels.shrink import shrink


def _judge(check, case):
    return Verdict(check(case))


class Worker(worker.Worker):
    def __init__(self, timeout, check):
        super().__init__(timeout, is_strict=False, judge=functools.partial(_judge, check))

    def check(self, case):
        verdict = super().check(case)
        # A loop gets a kernel of its own, named after its line, only once it has enough work.
        if re.search(r"(loaded|compiled) \w+:\d+", self.log.read_text(errors="replace")):
            return replace(verdict, reached=verdict.reached | {"kernels"})
        return verdict

    def shrink(self, case, problem, deadline):
        def find_problem(part):
            return self.check(part).problem if time.monotonic() < deadline else None

        # Results go first, since each one keeps the statements that compute it.
        tree = ast.parse(case.source)
        last = tree.body[-1].body[-1]
        for result in [ast.Constant(0), *getattr(last.value, "elts", [])]:
            last.value = result
            smaller = replace(case, source=ast.unparse(tree))
            found = find_problem(smaller)
            if found and found.split()[0] == problem.split()[0]:
                case, problem = smaller, found
                break
        return shrink(case, problem, find_problem)
