"""A kernel's text is what Python's own formatting gives."""

import numpy as np
import pytest

import granum as pk


def test_formats_are_pythons(capsys):
    @pk.workunit
    def speak(i, x, single, z):
        print("[%5s] [%-6s] [%.2s] [%r] [%8s] [%*d]" % ("ab", i, "text", "it's", (i, 1), 4, i))  # noqa: UP031
        print(f"[{'ab':>5}] [{x[i]:{i + 6}.2f}] [{i > 0!s:^7}] [{i=}] [{single[i]}] [{None}]")
        print(
            "{1} {0:#x} {name!r:*<6} {2[1]:,} {3.imag} {{}}".format(i, 2, (0, 10**6), z, name="n")
        )
        print(z, f"{z:.1f}", np.complex64(z) / 3, x[:2] * 2, [i, 2], ("a",), "%5s|" % f"{i:02}")  # noqa: UP031

    arguments = np.array([0.125, -3]), np.float32([0.1, 2]), 1 - 2j
    for i in range(2):
        speak(i, *arguments)
    expected = capsys.readouterr().out
    speak[2](*arguments)
    pk.fence()
    assert capsys.readouterr().out == expected


@pytest.mark.once
@pytest.mark.parametrize(
    ("kernel", "objection"),
    [
        (lambda i: pk.printf("%d %d\n", i), "not enough arguments"),
        (lambda i: pk.printf("%y", i), "unsupported format character"),
        (lambda i: print(f"{i / 2:d}"), "Unknown format code 'd'"),
        (lambda i: print("{size}".format(i)), "KeyError: 'size'"),  # noqa: F523, F524
    ],
)
def test_a_bad_format_is_refused_in_pythons_words(kernel, objection):
    with pytest.raises(pk.TranslationError, match=objection) as raised:
        pk.source(pk.workunit(kernel), 1)
    assert raised.value.code == "bad-format"
