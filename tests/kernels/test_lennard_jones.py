"""The demo gives LAMMPS' published figures, and NumPy's forces."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

DEMO = Path(__file__).parents[2] / "examples" / "lennard_jones.py"

pytestmark = pytest.mark.skipif(
    os.environ.get("GRANUM_DEVICE") == "debug", reason="hours in the interpreter"
)


def run_demo():
    demo = subprocess.run([sys.executable, DEMO], capture_output=True, text=True, timeout=300)
    assert (demo.returncode, demo.stderr) == (0, "")
    return demo.stdout


def test_the_melt_matches_lammps_and_a_second_run_compiles_nothing():
    rows = re.findall(r"^ *(\d+) +(\w+)(?: energy)? +(\S+)", run_demo(), re.MULTILINE)
    printed = {(step, quantity): value for step, quantity, value in rows}
    assert (printed["0", "pair"], printed["0", "total"]) == ("-6.7733681", "-4.6134356")
    assert float(printed["100", "temperature"]) == pytest.approx(0.757, abs=0.02)
    assert float(printed["100", "total"]) == pytest.approx(-4.622, abs=0.002)
    assert "\n0 kernels compiled" in run_demo()


def test_neighbour_lists_give_the_forces_of_all_pairs():
    melt = runpy.run_path(str(DEMO))["Melt"](cells=7)
    for _ in range(40):
        melt.step()
    x = np.asarray(melt.x)
    apart = x[:, None] - x
    apart -= melt.box * np.rint(apart / melt.box)
    r2 = (apart**2).sum(axis=2)
    r2[(r2 == 0) | (r2 >= 2.5**2)] = np.inf
    forces = np.einsum("ij,ijk->ik", 48 * r2**-7 - 24 * r2**-4, apart)
    np.testing.assert_allclose(melt.force, forces, atol=1e-9)
