"""Cuts a failing case down, a statement at a time, while it fails in the same way."""

import ast
from dataclasses import replace

from .statements import FUEL


def _blocks(tree):
    for node in ast.walk(tree):
        for part in ("body", "orelse"):
            if isinstance(block := getattr(node, part, None), list) and block:
                yield block


def _is_needed(statement):
    if isinstance(statement, ast.AugAssign):
        return ast.unparse(statement.target).startswith(FUEL)
    return isinstance(statement, (ast.Pass, ast.Import, ast.ImportFrom))


def _smaller_sources(source):
    """Each has one statement removed, or replaced with one of its blocks."""
    tree = ast.parse(source)
    for block in _blocks(tree):
        for position, statement in reversed([*enumerate(block)]):
            if _is_needed(statement) or getattr(statement, "name", None) == "kernel":
                continue
            original = [*block]
            arms = [statement.body, statement.orelse] if isinstance(statement, ast.If) else []
            for replacement in [[], *filter(None, arms)]:
                block[position : position + 1] = replacement
                block[:] = block or [ast.Pass()]
                yield ast.unparse(tree) + "\n"
                block[:] = original


def shrink(case, problem, find_problem):
    """`find_problem` gives what is wrong with a case, if anything."""
    settled = 0
    while True:
        sources = [*_smaller_sources(case.source)]
        # Starting where the last cut was made saves retrying the statements that must stay.
        for step in range(len(sources)):
            position = (settled + step) % len(sources)
            smaller = replace(case, source=sources[position])
            found = find_problem(smaller)
            if found and found.split()[0] == problem.split()[0]:
                case, problem, settled = smaller, found, position
                break
        else:
            return case, problem
