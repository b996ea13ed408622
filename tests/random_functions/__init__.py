"""Seeded random `pk.jit` functions, each run compiled and by the interpreter on NumPy.

The two must agree exactly: in their results, in what they leave in their arguments, in which arrays
share memory, and in the type of any exception. All the data are small whole numbers, so a sum is
the same in any order. A function whose numbers grow too large for that is skipped (see `exact`).

    python -m tests.random_functions --count 5000 --jobs 16
    python -m tests.random_functions --first 1234 --count 1 --shrink
    GRANUM_DEVICE=gpu python -m tests.random_functions --count 200 --jobs 8
"""
