"""SciPy and scikit-learn compute with granum's arrays."""

import os
import subprocess
import sys

# SciPy reads its switch when it is imported, so these run in a process of their own.
PROLOGUE = """
import numpy as np, granum as pk, granum.array_api as xp
rng = np.random.default_rng(0)
def check(function, *arrays):
    before = pk.stats()["launches"]
    found, expected = function(*map(xp.asarray, arrays)), function(*arrays)
    assert isinstance(found, xp.Array if isinstance(expected, np.ndarray) else (xp.Array, float))
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-9, atol=1e-12)
    assert pk.stats()["launches"] > before
"""


def run(script):
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    command = [sys.executable, "-c", PROLOGUE + script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_scipy():
    run("""
from scipy import special, stats
x = rng.uniform(1, 2, (30, 20))
for function in (special.logsumexp, special.softmax, stats.zscore, stats.skew, stats.gmean):
    check(lambda x: function(x, axis=0), x)
""")


def test_scikit_learn():
    run("""
import sklearn
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import MinMaxScaler
sklearn.set_config(array_api_dispatch=True)
check(r2_score, *rng.random((2, 50)))
check(accuracy_score, *rng.integers(0, 3, (2, 50)))
check(MinMaxScaler().fit_transform, rng.random((50, 4)))
""")
