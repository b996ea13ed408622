"""The hints that explain a slow program."""

import shutil

import pytest


def test_the_log_names_float64_lines_of_a_float32_kernel(write, python):
    script = write(
        "mixed",
        """\
        import numpy as np, granum as pk
        @pk.workunit
        def scale(i, x, weak, strong):
            x[i] = x[i] * weak + 0.5
            x[i] = x[i] * strong
        scale[4](np.ones(4, np.float32), 2.0, np.float64(2))
        """,
    )
    hints = [
        line for line in python(script, GRANUM_LOG="info").stderr.splitlines() if "float64" in line
    ]
    assert len(hints) == 1 and "mixed.py:5 computes in float64" in hints[0]


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs a device with its own memory")
@pytest.mark.parametrize(("array", "warnings"), [("np.ones(2**18)", 1), ("pk.View([2**18])", 0)])
def test_uploading_an_array_again_and_again_warns_once(write, python, array, warnings):
    script = write(
        "uploads",
        f"""\
        import numpy as np, granum as pk
        x = {array}
        for _ in range(25):
            pk.parallel_reduce(1, lambda i, total: total + x[i])
        """,
    )
    stderr = python("-W", "always", script, GRANUM_DEVICE="oclgrind").stderr
    assert stderr.count("copy it into a pk.View") == warnings
