"""Runs every code block of the manual, and follows its links.

A page's `python` blocks run top to bottom as one script, whose output must hold its `text` blocks.
Each line of an `sh` block runs too, unless it builds or installs: then `.ci/run` must run it. A
`rust` block must be a quotation of code that is compiled. `crates/schedule/tests/walkthrough.rs`
checks the `listing` blocks.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SEARCH_PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])

#: Later options that cut a long run short.
SHORTER = {
    f"tests.random_{kind}": ["--count=1", "--jobs=1"]
    for kind in ("kernels", "functions", "gradients")
}
#: The reader's own files, which the commands name.
READERS_FILES = {
    "simulation.py": "import sys, pykokkos\nassert sys.argv[1:] == ['--steps', '100']\n",
    "tests/test_alias.py": "import pykokkos\ndef test_alias(): assert pykokkos.View([3]).size\n",
}

pytestmark = pytest.mark.once


def fenced(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text(), re.M | re.S)


def blocks(language, pages=PAGES):
    return [text for page in pages for tag, text in fenced(page) if tag == language]


def run(command, folder):
    search = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    settings = os.environ | {"PATH": SEARCH_PATH, "PYTHONPATH": search}
    done = subprocess.run(
        command, cwd=folder, env=settings, input="", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_each_block_is_of_a_kind_that_is_checked():
    for page in PAGES:
        kinds = {"python", "text", "sh", "rust", *["listing"] * (page.name == "architecture.md")}
        assert {tag for tag, _ in fenced(page)} <= kinds


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks("python", [page]) or blocks("text", [page])],
    ids=lambda page: page.name,
)
def test_the_python_runs(page, tmp_path):
    # `-P`, since a page may have the name of a module.
    script = tmp_path.resolve() / f"{page.stem}.py"
    script.write_text("\n".join(blocks("python", [page])))
    printed = run([sys.executable, "-P", script], tmp_path).replace(f"{script.parent}{os.sep}", "")
    for shown in blocks("text", [page]):
        assert shown in printed


@pytest.mark.parametrize(
    "line", [line.split("#")[0].strip() for text in blocks("sh") for line in text.splitlines()]
)
def test_the_command_runs(line, tmp_path):
    program, *arguments = shlex.split(line)
    if program in ("make", "pip"):
        assert re.search(
            rf"^[^#\n]*\b{re.escape(line)}(\s|$)", (ROOT / ".ci/run").read_text(), re.M
        )
        return
    program = sys.executable if program.endswith("python") else program
    if program == "mpiexec" and not shutil.which(program, path=SEARCH_PATH):
        pytest.skip("there is no mpiexec; install granum[mpi]")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, text in READERS_FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    shorter = [option for argument in arguments for option in SHORTER.get(argument, [])]
    run([program, *arguments, *shorter], tmp_path)


def test_the_rust_is_quoted_from_the_crates():
    sources = "".join("".join(path.read_text().split()) for path in ROOT.glob("crates/**/*.rs"))
    assert [text for text in blocks("rust") if "".join(text.split()) not in sources] == []


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)[)#]", re.sub(r"`[^`]*`", "", page.read_text()))
        if not (page.parent / target).exists()
    ]
    assert not broken
