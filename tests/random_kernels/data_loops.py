"""More shapes: loops whose course depends on their data."""

import textwrap

import numpy as np

from .data import Array
from .shapes import NUMBERS, Shape


class DataLoop(Shape):
    def search(self):
        (n,), length = self._range(self._size(0, 3, 4)), self._size(3, 5, 6, 7)
        self._array("a", n, length, low=0, high=self.pick(9, 90, 900))
        self._array("out", n, 3)
        if self.pick(True, False, False, False):
            self.arguments["a"].values.sort()
        self.arguments |= {"m": length + self.pick(0, 0, 0, 0, 3), "level": self.pick(7, 87, 2000)}
        item = self.pick("a[i, k]", "a[i, k]", "a[i, -1 - k]", "a[i, k] - a[i, k - 1]")
        found = f"{item} {self.pick('>', '>=', '==')} level"
        loop = f"for k in range({self.pick('m', 'm', '2, m', 'm - 1, -1, -1')}):\n"
        trip = self.pick(
            f"if {found}:\n    at = k\n    break",
            f"if {found}:\n    break\nat = k",
            f"at = k\nif {found}:\n    out[i, 1] = k\n    return",
            f"if not {found}:\n    continue\nat = k\nbreak",
            f"if {found}:\n    break\ntotal += a[i, k]",
            f"total += a[i, k]\nif {item} > best:\n    best, at = {item}, k",
            f"if {item} >= best:\n    best, at = {item}, k + int(total)\ntotal += 1",
            f"x = {item} - 2 * best\nif x > 0:\n    best += 1\n    out[i, 1] += k",
            f"if {item} > best:\n    best, at = {item}, k\nelif {found}:\n    break",
            "if at < 0 or a[i, k] < a[i, at]:\n    at = k\nlast = a[i, k]",
        )
        loop = self.pick(
            *[loop + textwrap.indent(trip, "    ")] * 5,
            f"k = 0\nwhile k < m and not {found}:\n    k += 1\nat = k",
            f"k = m - 1\nwhile k > 0 and not {found}:\n    k -= {self.pick(1, 2)}\nat = k",
        )
        start = f"k, at, best, last, total = 0, -1, {self.zero}, {self.zero}, 0.0"
        end = f"out[i, 0] = at + {self.pick(0, 'k')}\nout[i, 2] = best + last + total"
        return f"{start}\n{loop}\n{end}"

    def table_in_place(self):
        (n,), length = self._range(self._size(2, 3)), self._size(4, 5, 6)
        self._array("w", n, kind=np.int64, low=self.pick(0, 1, -20), high=self.pick(3, 20, 40))
        self._array("x", length)
        self._array("out", n, length)
        self.arguments["m"] = length
        bounds = self.pick("d, m", "m - 1, d - 1, -1", "abs(d), m - abs(d)", "m - 1, -1, -1")
        other = f"out[i, k - {self.pick('d', 'd', 'd', 1, 8, 17)}]"
        trip = self.pick(
            f"out[i, k] = x[k] - {other}",
            f"new = {other} + x[0]\nif new > out[i, k]:\n    out[i, k] = new",
            f"{other} = x[k]\nout[i, k] += 1",
            f"out[i, k] = k\n{other} = x[k]",
            "if out[i, k] < x[k]:\n    out[i, k] += 2\n    out[i, k] *= x[k]",
            "if out[i, k] < 0:\n    out[i, k] = 0\nelif x[k] > 2:\n    out[i, k] = x[m - 1 - k]",
        )
        loop = f"for k in range({bounds}):\n{textwrap.indent(trip, '    ')}"
        again = f"for d in range(w[i], w[i] + 1 + i % 2):\n{textwrap.indent(loop, '    ')}"
        return self.pick(f"d = w[i]\n{loop}", again)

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

    def rolling_rows(self):
        """Work arrays, of one size for all iterations or not."""
        (n,), length = self._range(self._size(3, 4, 5)), self.pick(3, 40, 70)
        self._array("a", n, 5, low=0)
        self._array("out", n)
        self.arguments["m"] = length
        size, kind = self.pick("m", "m", "m", length, "2 + i % 3"), f"np.{self.kind.__name__}"
        step = self.pick(
            "old, new = new, old",
            "old[:] = new",
            f"old = new\nnew = np.zeros(len(old) + s % 2, {kind})[: len(old)]",
            "if a[i, s] > 1:\n    old[int(a[i, s]) - 2] = new[-1]",
            "if a[i, s] > 1:\n    old, new = new, old",
        )
        return textwrap.dedent(f"""\
            old, new = np.ones({size}, {kind}), np.zeros({size}, {kind})
            for s in range({self.pick(5, "a.shape[1]", "i % 6")}):
                new[0] = s
                for t in range(len(old) - {self.pick(1, 1, 1, 1, "1 + (s == 4) * -(i == 9)")}):
                    new[t + 1] = abs(a[i, s] - t % 4) + min(old[t], old[t + 1], new[t])
            {{}}
            out[i] = old[-1] + new.sum()""").format(textwrap.indent(step, "    "))

    def segments(self):
        (n,) = self._range(self._size(3, 5, 6))
        lengths = self.numbers.integers(0, self.pick(4, 9, 80), n + 1)
        starts = np.cumsum(lengths) - self.pick(0, 0, 0, 5)
        self.arguments["starts"] = Array(starts)
        self._array("a", max(1, starts[-1] + self.pick(1, 1, 1, -1)))
        self._array("out", n)
        fold = self.pick(
            self._fold("a[k]", "a[k - 1]"), "s += a[k]", "s = 2 * a[k] - s\n    t += s"
        )
        loop = f"for k in range(starts[i], starts[i + 1]):\n    {fold}"
        return f"s = t = {self.zero}\n{loop}\nout[i] = s + t"

    def group_by(self):
        (n,), count = self._range(self._size(5, 9, 11)), self.pick(3, 40, 700)
        self._array("keys", n, kind=self.pick(np.int64, np.int32), low=self.pick(0, -1), high=count)
        self._array("x", n)
        self._array("sums", count)
        self._array("grid", count, 2, kind=self.pick(*NUMBERS, np.int16))
        operation = self.pick("add", "sub", "min", "max")
        update = f"pk.atomic_fetch_{operation}(grid, [keys[i], i % 2], i % 5)"
        update = self.pick(update, f"if x[i] > 0:\n    {update}")
        return f"pk.atomic_add(sums, [keys[i]], x[i])\n{update}"
