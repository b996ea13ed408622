"""Measures a run's kernel rows again in a fresh process, where their speed may differ."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from .results import Results


def repeat(results: Results, options: Namespace, number: int) -> None:
    """Adds one process's samples to the rows' `repeats`, and its failures to the results."""
    rows = {row.label: row for row in results.rows if row.name != "copy"}
    if not rows:
        return
    arguments = [*dict.fromkeys(row.name for row in rows.values()), "--no-bandwidth"]
    arguments += [f"--tools={','.join(results.releases)}", f"--rounds={options.rounds}"]
    arguments += [f"--threads={options.threads}", *["--small"] * options.small]
    arguments += [f"--dtype={options.dtype}"] if options.dtype else []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "results.json")
        command = [sys.executable, "-m", __package__, *arguments, f"--json={saved}"]
        run = subprocess.run(command, capture_output=True, text=True)
        again = Results.load(saved).rows if saved.exists() else []

    if len(again) < len(rows):
        ending = f"exit status {run.returncode} after {len(again)} of {len(rows)} rows"
        results.errors[f"process {number}"] = "\n".join([ending, *run.stderr.splitlines()[-10:]])
    for row in again:
        first = rows[row.label]
        first.repeats.append(row.samples)
        for tool in row.errors.keys() - first.errors.keys():
            what = f"{row.label} in {tool}, in process {number}"
            if tool in results.peers:
                results.notes.append(f"{what} failed. {row.errors[tool]}")
            else:
                results.errors[what] = row.errors[tool]
