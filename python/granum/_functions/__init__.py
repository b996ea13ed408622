"""Whole functions: `jit`, the broadcasting functions built on it, and their results."""
