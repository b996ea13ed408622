"""Every example runs, with no warning of a race, and finds its own answer right."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot as plt

import granum as pk

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("error::granum.RaceWarning")


def load(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.mark.parametrize(
    ("name", "sizes", "says"),
    [
        ("tiled_matmul", {}, "differs from NumPy's"),
        ("conjugate_gradients", {"side": 30}, "900 unknowns"),
        ("breadth_first_search", {"nodes": 20_000, "edges": 60_000}, "of 20000 nodes reached"),
        ("option_pricing", {}, "closed form 9.1218"),
        ("fit_ode", {}, "fitted"),
        ("particle_sort", {"count": 5000, "side": 6}, "5000 particles in 216 cells"),
    ],
)
def test_an_example_checks_its_answer(name, sizes, says, capsys):
    load(name)["main"](**sizes)
    assert says in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("heat", {"n": 50, "steps": (0, 30)}),
        ("lattice_boltzmann", {"height": 20, "steps": 50}),
        ("wave_speed", {"cells": 100}),
        ("path_tracer", {"height": 27, "samples": 4}),
    ],
)
def test_an_example_checks_its_answer_and_draws(name, sizes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(plt.rcParams, "backend", "agg")
    load(name)["main"](**sizes)
    assert plt.imread(f"{name}.png")[..., :3].std() > 0.05
    plt.close("all")


def test_channel_flow_nears_the_parabola_with_the_square_of_the_spacing():
    poiseuille, errors = load("lattice_boltzmann")["poiseuille"], []
    for rows in (8, 16):
        y = np.arange(rows) + 0.5
        parabola = 1e-5 / (2 * 0.1) * y * (rows - y)
        errors.append(np.abs(poiseuille(rows)[0] - parabola).max() / parabola.max())
    assert errors[1] < 0.003
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_the_path_tracer_agrees_with_the_debug_space_and_the_plain_function():
    tracer = load("path_tracer")
    compiled, launches = tracer["render"](12, 21, 2), pk.stats()["launches"]
    np.testing.assert_allclose(compiled, tracer["render"](12, 21, 2, pk.Debug), atol=1e-7)
    assert pk.stats()["launches"] == launches

    plain = np.empty_like(compiled)
    for row, column in np.ndindex(12, 21):
        tracer["shade"](row, column, plain, 2, 1)
    np.testing.assert_allclose(compiled, plain, atol=1e-7)
