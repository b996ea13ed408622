"""Chains in which each link uses the one before twice. Work that doubles with each never ends."""

import numpy as np
import pytest

import granum as pk

LINKS = 60

LINES = [
    "j = j + 1 if j < 50 else j - 2",
    "j = (j + 1 if j < 50 else j - 2) + (1 if j % 2 else 0)",
    "j = min(j + 1, 55) if 3 < j < 50 else max(j - 2, 0)",
    "j, k = (j + k) % 61, j",
    "j = j + 1 if j + j < k + 40 or j == 7 else abs(j - k) % 50",
]
NESTS = [
    "(1 if {} < 5 else 7)",
    "({} % 7 + 1 if i else 2)",
    "(3 if 0 < {} < 9 else 1)",
    "({} or 3)",
    "max({}, 2, i)",
    "divmod({}, 7)[1]",
    "({} ** 2 % 7)",
    "int(({} + 0j) ** 2 == 1)",
    "int(({} * (1 + 2j) * (1 - 1j)).real % 9)",
    "round({} * 0.9)",
    "({} in (1, 2, 3)) + 1",
    "(4, 2, 0, 1, 3)[{} % 5]",
]


def nested(link):
    text = "j"
    for _ in range(LINKS // 2):
        text = link.format(f"({text})")
    return f"j = {text}"


@pytest.mark.parametrize(
    "lines",
    [[line] * LINKS for line in LINES] + [[nested(link)] for link in NESTS],
    ids=LINES + NESTS,
)
def test_a_long_chain_that_feeds_an_index_translates(load, lines):
    body = "".join(f"    {line}\n" for line in ["j = k = i", *lines, "y[i] = x[j]"])
    chain = load("chain", f"def chain(i, x, y):\n{body}").chain
    x, y = np.arange(200.0), np.zeros(40)
    assert len(pk.source(pk.workunit(chain), 40, x=x, y=y)) < 2**20
