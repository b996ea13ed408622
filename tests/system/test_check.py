"""``granum check``."""

import pytest

pytestmark = pytest.mark.once

GOOD = """\
import granum as pk

raise SystemExit("the file was run")

@pk.workunit
def café(i, out):
    out[i] = i
"""
BAD = GOOD + "    é = 1; out[i] = misspelt\n"


def places(rows):
    return [(row["file"], row["line"], row["column"]) for row in rows]


def test_errors_are_found_without_running_the_file_or_a_driver(sandbox):
    sandbox.use_only()
    sandbox.write("good.py", GOOD)
    sandbox.write("bad.py", BAD)
    assert sandbox.granum("check", "good.py").stdout == "1 workunit in 1 file, 0 errors\n"
    done = sandbox.granum("check", "good.py", "bad.py", status=1)
    assert "bad.py:8" in done.stdout
    assert "\x1b" not in done.stdout
    assert done.stdout.endswith("2 workunits in 2 files, 1 error\n")
    assert done.stderr == ""
    assert not sandbox.cache.exists()


def test_folders_are_searched_for_the_users_own_files_once(sandbox):
    for name in ["a.py", "sub/b.py", "c.txt", ".venv/d.py", "env/lib/site-packages/e.py"]:
        sandbox.write(f"project/{name}", BAD)
    rows = sandbox.listing("check", "project", "./project/a.py", status=1)
    assert places(rows) == [("project/a.py", 8, 21), ("project/sub/b.py", 8, 21)]
    assert "misspelt" in rows[0]["message"]


def test_files_are_decoded_as_python_does(sandbox):
    declared = BAD.replace("import granum as pk\n\n", "# coding: latin-1\nimport granum as pk\n")
    forms = {
        "bom.py": BAD.encode("utf-8-sig"),
        "cr.py": BAD.replace("\n", "\r").encode(),
        "crlf.py": BAD.replace("\n", "\r\n").encode(),
        "latin.py": declared.encode("latin-1"),
    }
    for name, content in forms.items():
        (sandbox.folder / name).write_bytes(content)
    assert places(sandbox.listing("check", *forms, status=1)) == [(name, 8, 21) for name in forms]


def test_an_unreadable_file_is_a_fault_and_a_missing_one_bad_usage(sandbox):
    (sandbox.folder / "wide.py").write_text(GOOD, encoding="utf-16")
    done = sandbox.granum("check", "wide.py", "square.py", status=1)
    assert "wide.py" in done.stderr
    assert "1 workunit" in done.stdout
    assert "absent.py" in sandbox.granum("check", "absent.py", status=2).stderr


def test_bytes_in_any_encoding_that_python_knows(sandbox):
    declared = BAD.replace("import granum as pk\n\n", "# coding: cp437\nimport granum as pk\n")
    (sandbox.folder / "dos.py").write_bytes(declared.encode("cp437"))
    assert places(sandbox.listing("check", "dos.py", status=1)) == [("dos.py", 8, 21)]


NEWER = """
type Pair[T = float] = tuple[T, T]

class Box[T: (int, float) = int, *Ts = *tuple[int, ...]]:
    def show[U = T](self, names, width=3):
        try:
            print(f"{names["a"]:'>{width}} {{ {"\\n".join(f"{k!r}" for k in names)}", t"{width}")
            print(f'{
                width  # it's a comment
            }' rf"\\{width}" f"\\N{BULLET}")
        except KeyError, ValueError:
            pass
"""


def test_newer_syntax_outside_the_workunits_is_no_fault(sandbox):
    sandbox.write("newer.py", BAD + NEWER)
    assert places(sandbox.listing("check", "newer.py", status=1)) == [("newer.py", 8, 21)]
    sandbox.write("broken.py", GOOD + NEWER + "x = = 1\n")
    assert [row["code"] for row in sandbox.listing("check", "broken.py", status=1)] == ["syntax"]


def test_indentation_may_mix_spaces_and_tabs(sandbox):
    mixed = GOOD + "    if i:\n    \tout[i] = misspelt\n    \tout[i] += 1\n    out[i] += 1\n"
    (sandbox.folder / "mixed.py").write_text(mixed, encoding="utf-8")
    assert places(sandbox.listing("check", "mixed.py", status=1)) == [("mixed.py", 9, 15)]


FUNCTIONS = """\
import numpy as np
import granum as pk

@pk.vectorize
def clipped(x):
    return x if x > 0 else 0

@pk.guvectorize("(n)->()")
def peak(row, result):
    result[0] = row.max()

@pk.jit(fastmath=True)
def smooth(u: pk.View1D[pk.double], steps: int, other):
    new, kept = clipped(u), []
    for step in range(steps):
        for i in pk.prange(1, len(u) - 1):
            new[i] = (u[i - 1] + other[i + 1]) / 2
        u, new = new, u
        kept.append(step)
    peak(u, new)
    return np.zeros(len(other)), u[u > 0], kept
"""
FAULTY_FUNCTIONS = """\
import granum as pk

@pk.jit
def table(x):
    for i in pk.prange(len(x)):
        x[i] = misspelt
    return {1: 2}

@pk.jit
def recurrence(x: pk.View1D[pk.double]):
    last = 0.0
    for i in pk.prange(len(x)):
        last = x[i] - last
    return last
"""


def test_whole_functions_are_checked(sandbox):
    done = sandbox.granum("check", sandbox.write("good.py", FUNCTIONS))
    assert done.stdout == "0 workunits and 3 functions in 1 file, 0 errors\n"
    rows = sandbox.listing("check", sandbox.write("bad.py", FAULTY_FUNCTIONS), status=1)
    assert [row["line"] for row in rows] == [6, 7, 13]
