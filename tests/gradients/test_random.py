"""A few random functions. `python -m tests.random_gradients` checks more."""

import subprocess
import sys
from pathlib import Path


def test_random_functions_agree_with_finite_differences():
    command = [sys.executable, "-m", "tests.random_gradients", "--first", "6", "--count", "2"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert "2 functions, 0 skipped, 0 failed" in done.stdout, done.stdout + done.stderr
