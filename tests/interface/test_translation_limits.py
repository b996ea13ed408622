"""Values that double or lead in a circle. Translation ends with a result or a report."""

import pytest

pytestmark = pytest.mark.once

HEAD = """\
import dataclasses, threading
import numpy as np
import granum as pk

@dataclasses.dataclass
class Node:
    next: object = None

    def __iter__(self):
        return (item for item in self)

    def __bool__(self):
        return self

CIRCLE = []
CIRCLE.append(CIRCLE)
WIDE = (1.0,)
for _ in range(60):
    WIDE = (WIDE, WIDE)
DEEP = (1.0,)
for _ in range(5000):
    DEEP = (DEEP,)
kernels = []
"""

TAIL = """
def translate():
    for kernel in kernels:
        try:
            pk.source(pk.workunit(kernel), 4, x=np.ones((4, 4)))
            print(kernel.__name__, "translated", flush=True)
        except pk.TranslationError as error:
            print(kernel.__name__, error.code, flush=True)

pk.source(pk.workunit(lambda i: None), 1)
threading.stack_size(256 << 10)
thread = threading.Thread(target=translate)
thread.start()
thread.join()
"""

ENDLESS = {
    "generator_of_itself": ["g = (v for _ in range(2) for v in g)", "x[i, 0] = sum(g)"],
    "list_of_itself": ["g = (v for _ in range(2) for v in g)", "x[i, 0] = list(g)[0]"],
    "record_of_itself": ["x[i, 0] = sum(Node())"],
    "truth_of_itself": ["x[i, 0] = 1 if Node() else 2"],
    "equal_to_itself": ["a = Node()", "a.next = a", "x[i, 0] = a == a"],
    "host_circle": ["x[i, 0] = len(CIRCLE)"],
    "host_doubling": ["x[i, 0] = len(WIDE)"],
    "host_depth": ["x[i, 0] = len(DEEP)"],
    "zips": ["z = x[i]", *["z = zip(z, z)"] * 60],
    "texts": ["s = str(i)", *['s = f"{s}{s}"'] * 60],
    "types": ["t = list", *["t = list[t][t]"] * 60],
}
DEEP = {
    "long_sum": ["x[i, 0] = " + " + ".join(["x[i, 1]"] * 800)],
    "nested_blocks": [" " * depth + f"if x[i, 1] > {depth}:" for depth in range(90)]
    + [" " * 90 + "x[i, 0] = 1"],
    "chained_ifs": ["if x[i, 1] < 0: pass"]
    + [f"elif x[i, 1] < {k}: x[i, 0] = {k}" for k in range(300)],
    "generators": ["g = x[i]", *["g = (v + 1 for v in g)"] * 200, "x[i, 0] = sum(g)"],
    "chain": ["j = i", *["j = (j * 3 + 1) % 4"] * 200, "x[j, 0] = i"],
}


def test_translation_ends_even_in_a_thread_with_a_small_stack(write, python):
    def kernel(name, lines):
        return f"@kernels.append\ndef {name}(i, x):\n" + "".join(f"    {it}\n" for it in lines)

    kernels = "".join(kernel(*case) for case in (ENDLESS | DEEP).items())
    done = python(write("limits", HEAD + kernels + TAIL))
    outcomes = dict(line.split() for line in done.stdout.splitlines())
    assert [name for name in DEEP if outcomes[name] != "translated"] == []
    assert [name for name in ENDLESS if outcomes[name] in ("translated", "internal")] == []
