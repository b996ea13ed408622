"""The targets of gradients. Run them with `python -m benchmarks.gradients`."""
