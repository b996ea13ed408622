"""The text of a function is found wherever Python has it, and is never a later edit."""

import doctest
import functools
import importlib
import os

import numpy as np
import pytest

import granum as pk

SHIFT = """\
import granum as pk

class Holder:
    @pk.workunit
    def shift(self, i, out):
        größe = 2; out[i + 1] = größe
"""


def run(workunit, n=3):
    out = np.zeros(n)
    pk.parallel_for(n, workunit, out=out)
    return out.tolist()


@pytest.mark.parametrize(
    "encode",
    [
        pytest.param(lambda text: text.replace("    ", "\t").encode(), id="tabs"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
        pytest.param(lambda text: text.replace("\n\n", "\n\f\n").rstrip().encode(), id="form-feed"),
        pytest.param(
            lambda text: ("# coding: latin-1\n" + text.replace("\n\n", "\n")).encode("latin-1"),
            id="coding",
        ),
    ],
)
def test_encodings_keep_values_and_lines(load, encode):
    shift = load("encoded", encode(SHIFT)).Holder().shift
    out = np.zeros(3)
    pk.parallel_for(2, shift, out=out)
    assert out.tolist() == [0, 2, 2]
    with pytest.raises(IndexError, match=r"encoded\.py:6\b(.|\n)*out\[i \+ 1\] = größe"):
        pk.parallel_for(3, shift, out=out)


def forwarding(*_options):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*arguments, **keywords):
            return function(*arguments, **keywords)

        return wrapper

    return decorate


def test_nested_under_other_decorators():
    # fmt: off
    @forwarding(
        (1, (2,
             3)), ")",
    )
    @pk.workunit
    @forwarding()
    def fill(i, out):
        """A docstring whose lines
are not indented.
        """
    # Nor is this comment.
        out[i] = (i +
1)
    # fmt: on

    assert run(fill) == [1, 2, 3]


def test_lambdas_on_one_line():
    out = np.zeros(3)
    first, second, outer = (lambda i: i + 1), (lambda i: i * 5), (lambda k: lambda i: i - k)
    for body, expected in ((first, [1, 2, 3]), (second, [0, 5, 10]), (outer(1), [-1, 0, 1])):
        pk.parallel_for(3, body, out)
        assert out.tolist() == expected


def test_names_that_are_keywords_in_c():
    @pk.workunit
    def double(get_global_id, kernel):
        local, half = get_global_id + 1, 0.5
        kernel[get_global_id] = local * half

    out = np.zeros(3)
    pk.parallel_for(3, double, kernel=out)
    assert out.tolist() == [0.5, 1, 1.5]


def test_pytest_rewrites_asserts():
    @pk.workunit
    def fill(i, out):
        assert i >= 0
        out[i] = i + 1

    assert run(fill) == [1, 2, 3]


def test_doctest():
    text = """
    >>> def helper(i):
    ...     return i + 1
    >>> @pk.workunit
    ... def fill(i, out):
    ...     out[i] = helper(i)
    >>> run(fill)
    [1.0, 2.0, 3.0]
    """
    case = doctest.DocTestParser().get_doctest(text, {"pk": pk, "run": run}, "kernels", None, 0)
    assert tuple(doctest.DocTestRunner().run(case)) == (0, 3)


def test_jupyter_cells(tmp_path):
    from jupyter_client.manager import start_new_kernel

    cell = "%time pass\n@pk.workunit\ndef count(i, acc):\n    acc += math.floor({})"
    launch = "assert pk.parallel_reduce(4, count) == {}"
    failing = "@pk.workunit\ndef bad(i):\n    x = 1\n    import os\npk.parallel_for(1, bad)"
    manager, client = start_new_kernel(cwd=tmp_path, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    try:

        def execute(code):
            return client.execute(code, reply=True, timeout=120)["content"]

        cells = [cell.format(1), launch.format(4), cell.format(2), launch.format(8)]
        for code in ["import math, granum as pk", *cells]:
            reply = execute(code)
            assert reply["status"] == "ok", reply["evalue"]
        reply = execute(failing)
        assert reply["ename"] == "TranslationError"
        assert ":4" in reply["evalue"] and "import os" in reply["evalue"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_no_source_says_what_to_do():
    scope = {}
    exec("def fill(i, out):\n    out[i] = 1", scope)
    with pytest.raises(pk.TranslationError, match="define it in a file") as caught:
        run(pk.workunit(scope["fill"]))
    assert (caught.value.code, caught.value.filename) == ("no-source", "<string>")


KERNEL = """\
import granum as pk
from helpers import offset

def scale():
    return 1

@pk.workunit
def fill(i, out):
    out[i] = i * scale() + offset()
"""
HELPER = "def offset():\n    value: float = 1.5\n    return value\n"


def test_an_edited_file_runs_as_it_was_imported(load, write):
    load("helpers", HELPER)
    module = load("edited", KERNEL)
    write("edited", KERNEL.replace("return 1", "return 7").replace("i * ", "-i * ") + "\n")
    assert run(module.fill) == [1.5, 2.5, 3.5]
    assert run(importlib.reload(module).fill) == [1.5, -5.5, -12.5]


@pytest.mark.parametrize("old, new", [("1.5", "2.5"), ("float", "int  ")])
def test_an_edited_helper_runs_as_it_was_imported(load, write, old, new):
    load("helpers", HELPER)
    module = load("edited", KERNEL)
    write("helpers", HELPER.replace(old, new))
    assert run(module.fill) == [1.5, 2.5, 3.5]


def test_a_helper_whose_text_is_gone_is_refused(load, write):
    helpers = load("helpers", HELPER)
    write("helpers", HELPER.replace("1.5", "2.5"))
    with pytest.raises(pk.TranslationError, match="changed since it was imported"):
        pk.parallel_reduce(2, lambda i, acc: acc + helpers.offset())
    write("helpers", "# Lines may move.\n\n" + HELPER)
    assert pk.parallel_reduce(2, lambda i, acc: acc + helpers.offset()) == 3
