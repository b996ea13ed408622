"""The parts of a launch that are written in Python."""
