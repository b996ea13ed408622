"""`granum run`, and the aliases `pykokkos` and `numba` that it gives a program."""
