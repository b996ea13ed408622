"""`granum run`, and the alias `pykokkos` that it gives a program."""
