"""PyKokkos' array functions, which take and give views. All are top-level names too."""
