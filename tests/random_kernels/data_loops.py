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
            f"if a[i, k - 2] % 3 and {item} > best:\n    best = {item}",
            f"if a[i, k - 2] % 3 and {item} > best:\n    best, at = {item}, k",
            f"if k % 5 and {found} and out[i, k % 3] < {item}:\n    out[i, k % 3] += 1",
            "if a[i, k] > 2 and out[i, k % 3] > best:\n    best = out[i, k % 3]",
            f"if {found}:\n    at = {self.pick('k', '2 * k - i', 'm')}\ntotal += a[i, k]",
            f"if {found}:\n    at, last = k, best + 1\nelif a[i, k] < 3:\n    total = 2.0 * k",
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
