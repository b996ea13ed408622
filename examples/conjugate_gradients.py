"""Solves Poisson's equation on a square by conjugate gradients, with a sparse product by teams."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import granum as pk

ROWS_PER_TEAM = 64


@pk.workunit
def multiply(team: pk.TeamMember, starts, columns, values, x, y):
    """`y = A x`. A team's threads share its rows, and a thread's lanes share a row's entries."""
    first = team.league_rank() * ROWS_PER_TEAM

    def one_row(row):
        def term(k, total):
            total += values[k] * x[columns[k]]

        y[row] = pk.parallel_reduce(pk.ThreadVectorRange(team, starts[row], starts[row + 1]), term)

    pk.parallel_for(pk.TeamThreadRange(team, first, min(first + ROWS_PER_TEAM, len(y))), one_row)


@pk.workunit
def dot(i, total: pk.Acc[float], x, y):
    total += x[i] * y[i]


@pk.workunit
def combine(i, a, x, b, y):
    y[i] = a * x[i] + b * y[i]


def on_device(array):
    """A copy that stays on the device between launches, as a NumPy array could not."""
    view = pk.View(array.shape, array.dtype)
    pk.deep_copy(view, array)
    return view


def solve(matrix, rhs, tolerance=1e-10):
    """The solution and the number of iterations, for a symmetric positive definite CSR matrix."""
    n = len(rhs)
    csr = [on_device(part) for part in (matrix.indptr, matrix.indices, matrix.data)]
    teams = pk.TeamPolicy(-(-n // ROWS_PER_TEAM), pk.AUTO, 4)
    x, product, residual, direction = pk.View([n]), pk.View([n]), on_device(rhs), on_device(rhs)
    squared = initial = dot[n](residual, residual)
    for iteration in range(n + 1):
        if squared <= tolerance**2 * initial:
            return np.asarray(x), iteration
        multiply[teams](*csr, direction, product)
        step = squared / dot[n](direction, product)
        combine[n](step, direction, 1.0, x)
        combine[n](-step, product, 1.0, residual)
        before, squared = squared, dot[n](residual, residual)
        combine[n](1.0, residual, squared / before, direction)
    raise RuntimeError("the iteration did not converge")


def main(side=100):
    second_difference = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    matrix = sparse.kronsum(second_difference, second_difference, format="csr")
    rhs = np.random.default_rng(0).random(side * side)
    x, iterations = solve(matrix, rhs)
    error = np.abs(x / spsolve(matrix, rhs) - 1).max()
    print(f"{len(x)} unknowns, {iterations} iterations, relative error against SciPy {error:.1e}")
    assert error < 1e-7


if __name__ == "__main__":
    main()
