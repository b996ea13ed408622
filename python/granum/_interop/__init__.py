"""Other libraries' arrays in granum, and granum's in other libraries."""
