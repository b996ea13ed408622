"""Whole programs in the style of Numba's users, as plain functions that any tool can decorate."""

from . import dynamic_programming, factorisations, learning, particles, series, sparse, stencils
from .program import Program

__all__ = ["PROGRAMS", "Program"]

PROGRAMS = {
    "heat": Program(stencils.heat, stencils.plate, is_array_code=True),
    "fdtd": Program(stencils.fdtd, stencils.fields, is_array_code=True),
    "cholesky": Program(factorisations.cholesky, factorisations.positive_definite),
    "gram-schmidt": Program(factorisations.gram_schmidt, factorisations.vectors),
    "n-body": Program(particles.n_body, particles.bodies, is_array_code=True),
    "network": Program(learning.train_network, learning.labelled_points, is_array_code=True),
    "alignment": Program(dynamic_programming.align, dynamic_programming.sequences),
    "time-warping": Program(dynamic_programming.time_warping, dynamic_programming.random_walks),
    "conjugate-gradients": Program(sparse.conjugate_gradients, sparse.laplacian),
    "garch": Program(series.garch, series.daily_returns),
    "k-means": Program(learning.k_means, learning.blobs),
    "rolling-z-score": Program(series.rolling_z_score, series.prices),
}
