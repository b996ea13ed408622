"""Write a loop body in plain Python, and run it in parallel on any CPU or GPU."""
