"""The benchmark's harness: it catches wrong answers, and its ratios follow from its times."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.once


def benchmarks(*arguments):
    command = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_a_run_is_saved_and_reported_again_with_ratios_and_a_chart(tmp_path):
    saved, chart = tmp_path / "run.json", tmp_path / "run.svg"
    quick = "--small", "--rounds=1", "--tools=granum", "--no-bandwidth"
    printed = benchmarks("triad", *quick, "--json", saved)
    assert benchmarks("--load", saved) == printed

    results = json.loads(saved.read_text())
    results["peers"], results["releases"] = ["numba", "taichi"], {"numba": "1", "taichi": "1"}
    first, second = results["rows"]
    first["samples"] = {"granum": [3, 1], "numba": [2], "taichi": [4]}
    second["samples"] = {"granum": [1], "numba": [8], "taichi": [0.5]}
    saved.write_text(json.dumps(results))
    report = " ".join(benchmarks("--load", saved, "--chart", chart).split())
    assert "geometric mean against numba 4.00 x" in report
    assert "geometric mean against fastest peer 1.00 x MISSED" in report
    assert "worst kernel 0.50 x MISSED >= 0.9 triad float32" in report
    assert "numba: 4.00x" in chart.read_text()


def test_further_processes_give_each_row_its_worst_ratio(tmp_path):
    saved = tmp_path / "run.json"
    quick = "--small", "--rounds=1", "--tools=granum", "--no-bandwidth", "--dtype=float32"
    printed = benchmarks("triad", *quick, "--processes=3", "--json", saved)
    assert benchmarks("--load", saved) == printed

    results = json.loads(saved.read_text())
    (row,) = results["rows"]
    assert [list(samples) for samples in row["repeats"]] == [["granum"]] * 2
    results["peers"], results["releases"] = ["numba", "taichi"], {"numba": "1", "taichi": "1"}
    row["samples"] = {"granum": [1], "numba": [3], "taichi": [2]}
    row["repeats"] = [
        {"granum": [9, 8], "numba": [6], "taichi": [4]},
        {"granum": [2], "numba": [8], "taichi": [10]},
    ]
    saved.write_text(json.dumps(results))
    report = " ".join(benchmarks("--load", saved).split())
    assert "triad float32 3 4.00x 0.75x 4.00x 0.50x" in report
    assert "worst kernel 2.00 x met" in report
    assert "worst kernel in any process 0.50 x MISSED >= 0.9 triad float32" in report


def test_the_source_of_a_kernel_is_printed():
    assert "__kernel" in benchmarks("triad", "--small", "--dtype=float32", "--source")


def test_a_wrong_idle_or_failing_tool_gets_no_time_and_the_rest_go_on(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.case import Benchmark, Output, Problem, Size
    from benchmarks.measure import measure
    from benchmarks.memories import HOST
    from benchmarks.tools import Tool

    versions = {
        "right": lambda kit, y: lambda: y.fill(2),
        "idle": lambda kit, y: lambda: None,
        "wrong": lambda kit, y: lambda: y.fill(2.000001),
        "failing": lambda kit, y: lambda: 1 / 0,
        "returning": lambda kit, y: lambda: np.full(3, 2.0),
    }
    problem = Problem({"y": Output((3,), np.float64)}, np.full(3, 2.0))
    twos = Benchmark("twos", lambda dtype, size: problem, versions=versions)
    tools = [Tool(name, name, "numpy", HOST, lambda dtype: None) for name in versions]
    row = measure(twos, np.float64, Size(on_gpu=False, is_small=True), tools, rounds=1)
    assert list(row.seconds) == ["right", "returning"]
    assert {tool: error.split(":")[0] for tool, error in row.errors.items()} == {
        "idle": "WrongAnswerError",
        "wrong": "WrongAnswerError",
        "failing": "ZeroDivisionError",
    }


def test_programs_are_compared_with_the_better_form_of_numba(tmp_path):
    saved = tmp_path / "run.json"
    parts = "jit-speed-cholesky", "jit-speed-alignment", "jit-first-cholesky", "jit-call"
    printed = benchmarks(*parts, "--small", "--rounds=1", "--tools=granum", "--json", saved)
    assert "call of a small function" in printed
    assert benchmarks("--load", saved) == printed

    results = json.loads(saved.read_text())
    cholesky, alignment, first_call = results["programs"]
    cholesky["samples"] = {"granum": [2], "numba": [1], "numba-serial": [6]}
    alignment["samples"] = {"granum": [1], "numba": [40], "numba-serial": [32]}
    first_call["samples"] = {"granum": [1], "numba-serial": [2]}
    saved.write_text(json.dumps(results))
    report = " ".join(benchmarks("--load", saved).split())
    assert "programs against numba, geometric mean 4.00 x met" in report
    assert "programs against numba, worst 0.50 x MISSED >= 0.8 cholesky" in report
    assert "first calls against numba, geometric mean 2.00 x MISSED" in report


def test_a_refused_program_fails_in_its_row_and_the_rest_go_on(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks import __main__, machine
    from benchmarks.programs import PROGRAMS, Program

    def refused(x):
        return float(json.dumps(x))

    monkeypatch.setitem(PROGRAMS, "heat", Program(refused, lambda size: {"x": 1.0}))
    # The thread counts that it sets would outlive this test.
    monkeypatch.setattr(machine, "share_threads", lambda count: None)
    parts = ["jit-speed-heat", "jit-speed-cholesky"]
    assert __main__.main([*parts, "--small", "--rounds=1", "--tools=granum"]) == 1
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    cells = {line[0]: line[1] for line in lines if line and line[0] in parts}
    assert cells["jit-speed-heat"] == "FAILED"
    assert float(cells["jit-speed-cholesky"]) > 0
