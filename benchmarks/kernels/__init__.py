"""One module per kernel: the problem with NumPy's answer, then each tool's version.

granum's version is what a plain user would write, with the defaults. A peer's is what its expert
would write for the same algorithm: typed constants, unsigned indices, the best loop order, shared
memory and warp shuffles. Sizes are arguments everywhere.
"""

MODULES = """
    copy triad dot min_location scan histogram stencil_2d stencil_3d periodic_stencil image_filter
    transpose matvec_rows matvec_columns matmul sparse_matvec black_scholes mandelbrot all_pairs
    lennard_jones softmax kmeans rejection_sampling transcendental team_form
    lattice_boltzmann path_tracer
""".split()  # noqa: SIM905
