"""More shapes: each iteration works on rows of its own, which a GPU stages in local memory."""

import textwrap

import numpy as np

from .shapes import Shape


class OwnRows(Shape):
    def _many_rows(self):
        """Enough for a GPU to stage them. Gives the shape of the range, and its subscripts."""
        count = self._size(5, 6) + 2 if self.for_simulator else self.pick(70, 70, 4300)
        sizes = self.pick((count,), (count,), (count,), (2, count // 2 + 1))
        return self._range(*sizes), ", ".join("ij"[: len(sizes)])

    def along_rows(self):
        """Recurrences, whose accesses move by one element with each trip."""
        (rows, at), length = self._many_rows(), self.pick(9, 27, 33, 50, 170)
        self._array("a", *rows, length, kind=self.pick(self.kind, self.kind, np.int8))
        self._array("out", *rows, length)
        self._array("table", *rows, 3, length)
        self._array("flat", np.prod(rows) * length, layout="C")
        self._array("keys", length, kind=np.int64, low=0, high=self.pick(3, 3, 3, 3, 4))
        self.arguments["m"] = length
        row = "i" if at == "i" else f"(i * {rows[1]} + j)"
        back, ahead = f"k - {self.pick(1, 1, 2)}", f"k + {self.pick(1, 2)}"
        trips = [
            f"s = max(s - 1, a[{at}, k])\nout[{at}, k] = s",
            f"out[{at}, k] = a[{at}, {ahead}] - out[{at}, {back}]",
            f"out[{at}, k] = min(out[{at}, {ahead}], out[{at}, {back}]) + a[{at}, m - 1 - k]",
            f"out[{at}, k] += s\ns = a[{at}, k]",
            f"out[{at}, k] = out[{at}, last] + 1\nlast = k - {self.pick(0, 1)}",
            f"if a[{at}, k] > s:\n    out[{at}, {back}] = s\ns = a[{at}, k]",
            f"if a[{at}, k] > 0:\n    out[{at}, k] = s\nelse:\n    out[{at}, k] = s = -s + 1",
            f"s = -s + a[{at}, k]\nif s > 1:\n    continue\nout[{at}, k] = s",
            f"out[{at}, k] = s\nout[{at}, {ahead}] = s = a[{at}, k] - s",
            f"s = a[{at}, k] - s + (a[{at}, k + 3] if k + 3 < m else 0)",
            f"table[{at}, r, k] = min(table[{at}, r - 1, k], table[{at}, r, {back}]) + 1",
            f"s = table[{at}, 0, k] - s\ntable[{at}, keys[k], 0] = s",
            f"flat[{row} * m + k] = a[{at}, k] - flat[{row} * m + {back}]",
        ]
        lines = [f"s, last = {self.zero}, {self.pick(0, -1, 'keys[0]')}"]
        for _ in range(self.pick(1, 1, 2)):
            bounds = self.pick("2, m - 2", "2, m - 2", "m - 3, 1, -1", "2 + i % 3, m - 2 - i % 2")
            trip = textwrap.indent(self.pick(*trips), "    ")
            around = self.pick(
                *["for r in (1,):"] * 3, "for r in range(1, 2 + i % 2):", "r = 2\nif i % 5:"
            )
            lines += [around, textwrap.indent(f"for k in range({bounds}):\n{trip}", "    ")]
            lines += self.pick([], [], ["if s > 2:\n    return"], [f"out[{at}, 0] = s"])
        if self.pick(True, False, False, False):
            self.pattern, self.accumulators = "reduce", {"acc": "Acc[int]"}
            lines.append("acc += int(s)")
        return "\n".join([*lines, f"out[{at}, 1] = s"])

    def short_rows(self):
        """Each iteration goes back and forth in rows of its own."""
        (rows, at), length = self._many_rows(), self.pick(3, 8, 17, 20)
        self._array("a", *rows, length, kind=self.pick(self.kind, np.int16), low=0)
        self._array("out", *rows, length)
        self._array("pairs", *rows, 2, self.pick(5, 5, 5, 4), layout=self.pick(*"CCC", "padded"))
        trip = self.pick(
            f"pairs[{at}, k % 2, int(a[{at}, k])] += k",
            f"p = k\nwhile p > 0 and out[{at}, p - 1] > a[{at}, k]:\n"
            f"    out[{at}, p] = out[{at}, p - 1]\n    p -= 1\nout[{at}, p] = a[{at}, k]",
            f"if a[{at}, k] == 4:\n    return\nout[{at}, -1 - k] = out[{at}, k // 2] + 1",
            f"if i > 3:\n    out[{at}, k] = out[{at}, k - 1] - a[{at.replace('i', 'i - 1')}, k]",
        )
        return f"for k in range(a.shape[-1]):\n{textwrap.indent(trip, '    ')}"

    def scattered_rows(self):
        """Atomics in a loop along a row."""
        rows, at = self._many_rows()
        length = self.pick(9, 33, 70) if np.prod(rows) < 1000 else 9
        count = self.pick(2, 80, 5000)
        self._array("a", *rows, length)
        self._array("out", *rows, length)
        self._array("keys", *rows, length, kind=np.int32, low=self.pick(0, -1), high=count)
        self._array("sums", max(count, length) if count > 2 else count)
        place = self.pick(f"keys[{at}, k]", f"keys[{at}, k]", "k % len(sums)", f"keys[{at}, 0]")
        update = f"pk.atomic_fetch_{self.pick('add', 'sub', 'max')}(sums, [{place}], "
        trip = self.pick(
            f"{update}a[{at}, k])",
            f"s += a[{at}, k]\n{update}s)",
            f"s += a[{at}, k]\nif a[{at}, k] > 0:\n    {update}k)",
            f"{update}out[{at}, k])\nout[{at}, k - {self.pick(0, 0, 1)}] += a[{at}, k]",
        )
        loop = f"for k in range(a.shape[-1]):\n{textwrap.indent(trip, '    ')}"
        return f"s = {self.zero}\n{loop}\nout[{at}, 0] = s"

    def short_loops(self):
        """Loops whose lengths a large launch compiles in. A simulator could not run so many."""
        length, other = self.pick(2, 3, 5, 16), self.pick(1, 2, 4)
        count = 70 if self.for_simulator else 2**19 // length + self._size(3, 5)
        (n,), first = self._range(count), self.begin[0]
        self.windows = [([first], [first + 30]), ([n - 30], [n])]
        self._array("a", n, length)
        self._array("b", other, length)
        self._array("out", n, length, low=-1, high=0, layout="C")
        self.arguments["m"] = length
        stop = self.pick("m", "a.shape[1]", "len(b[0])")
        trip = self.pick(
            "for c in range(len(b)):\n    s += abs(a[i, k] - b[c, k])",
            "for c in range(k):\n    s -= a[i, c] * a[i, k]",
            "s = max(s, a[i, k]) + b[-1, k - 1]",
            "if a[i, k] > 2:\n    break\ns += a[i, m - 1 - k]",
        )
        bounds = self.pick(stop, f"1, {stop}", f"{stop} - 1, -1, -1")
        body = textwrap.indent(f"{trip}\nout[i, k] = s", "    ")
        return f"s = {self.zero}\nfor k in range({bounds}):\n{body}"
