"""Fixtures for tests that need a process, a cache or a set of drivers of their own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent

PROGRAM = """
import json
import numpy as np
import granum as pk

@pk.workunit
def square(i, out):
    out[i] = i * i

out = np.zeros(100, np.int64)
pk.parallel_for(100, square, out=out)
assert (out == np.arange(100) ** 2).all()
print(json.dumps(pk.stats()))
"""


class Sandbox:
    """A folder to run programs in, with an empty cache. A variable set to None is unset."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.variables = {"GRANUM_CACHE_DIR": self.cache, "PYTHONDONTWRITEBYTECODE": "1"}
        self.variables |= dict.fromkeys(["GRANUM_LOG", "GRANUM_CACHE_MAX", "FORCE_COLOR"])
        self.write("square.py", PROGRAM)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def start(self, *command, **variables):
        merged = os.environ | self.variables | variables
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def finish(self, process, status=0):
        try:
            stdout, stderr = process.communicate(timeout=240)
        finally:
            process.kill()
        assert status in (None, process.returncode), stdout + stderr
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def python(self, *arguments, status=0, **variables):
        return self.finish(self.start(sys.executable, *arguments, **variables), status)

    def granum(self, *arguments, **options):
        return self.python("-m", "granum", *arguments, **options)

    def listing(self, *arguments, **options):
        return json.loads(self.granum(*arguments, "--json", **options).stdout)

    def launch(self, script="square.py", **variables):
        """Runs a script that must not warn, and returns its compiles and disk hits."""
        done = self.python(script, **variables)
        assert done.stderr == ""
        stats = json.loads(done.stdout)
        return stats["compiles"], stats["disk_hits"]

    def entries(self):
        return sorted(self.cache.glob("*.granum"))

    def compile_library(self, source, name, **macros):
        if sys.platform != "linux" or not shutil.which("cc"):
            pytest.skip("fake drivers are built with cc, for Linux")
        library = self.folder / name
        library.parent.mkdir(parents=True, exist_ok=True)
        flags = [f"-D{macro}={json.dumps(value)}" for macro, value in macros.items()]
        command = ["cc", "-shared", "-fPIC", *flags, HERE / source, "-o", library, "-ldl"]
        subprocess.run(command, check=True)
        return library

    def use_only(self, *libraries):
        """Registers these drivers, in this order, and hides all others and the host back end."""
        (self.folder / "vendors").mkdir(exist_ok=True)
        for position, library in enumerate(libraries):
            self.write(f"vendors/{position:02}.icd", f"{library}\n")
        self.variables |= {"OCL_ICD_FILENAMES": None, "GRANUM_DEVICE": None, "GRANUM_CLANG": "none"}
        self.variables["OCL_ICD_VENDORS"] = self.folder / "vendors"


@pytest.fixture
def sandbox(tmp_path):
    return Sandbox(tmp_path)


@pytest.fixture(scope="session")
def examined(tmp_path_factory):
    """A sandbox whose cache knows this machine's drivers, and the usable ones among them."""
    sandbox = Sandbox(tmp_path_factory.mktemp("examined"))
    findings = sandbox.listing("doctor", status=None, GRANUM_DEVICE=None)
    usable = [finding for finding in findings if finding["usable"]]
    if not usable or os.environ.get("GRANUM_DEVICE") == "debug":
        pytest.skip("needs a compiler or a driver")
    return sandbox, usable


@pytest.fixture
def real(sandbox, examined):
    """A sandbox with this machine's drivers, which it need not try again."""
    shutil.copytree(examined[0].cache, sandbox.cache)
    return sandbox


@pytest.fixture
def real_drivers(examined):
    """The library of each usable OpenCL driver, by the driver's name."""
    drivers = {it["driver"]: it["library"] for it in examined[1] if it["driver"] != "host"}
    return drivers or pytest.skip("needs an OpenCL driver")
