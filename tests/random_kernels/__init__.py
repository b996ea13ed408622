"""Seeded random kernels, each run compiled and in the Debug space.

Integers must match exactly. So must floats, except that each float result has a tolerance worked
out along with its expression (see `values`): one unit in the last place for a product or a sum that
may be fused or reordered, and 16 for a math function. Branches, casts and indices use only floats
whose tolerance is zero. Expressions that may be NaN or infinite have none (see `nonfinite`).

    python -m tests.random_kernels --count 5000 --jobs 16
    python -m tests.random_kernels --first 1234 --count 1 --shrink
    python -m tests.random_kernels --oclgrind --count 80 --jobs 2
"""
