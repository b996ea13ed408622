"""Runs programs that the tests write, in this process or in a new one."""

import importlib
import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / f"{name}.py"
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def load(write, tmp_path, monkeypatch):
    """Writes a module and imports it."""
    monkeypatch.syspath_prepend(tmp_path)
    names = []

    def load(name, text):
        write(name, text)
        names.append(name)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield load
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def python(tmp_path):
    """Runs a new interpreter in the test's folder, and checks that it succeeds."""

    def python(*arguments, **variables):
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return python
