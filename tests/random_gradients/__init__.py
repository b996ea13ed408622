"""Seeded random `pk.jit` functions, differentiated in both modes.

Forward mode must agree with finite differences of the interpreter, and reverse mode with forward
mode by the dot-product identity. Even seeds give the nonlinear functions of `smooth`. Odd seeds
give those of `random_functions`, with their views, masks and overlapping stores, on real numbers.
A function is skipped if the differences show a jump or a kink near its arguments.

    python -m tests.random_gradients --count 2000 --jobs 8
    python -m tests.random_gradients --first 1234 --count 1 --shrink
    GRANUM_DEVICE=gpu python -m tests.random_gradients --count 300 --jobs 8
"""
